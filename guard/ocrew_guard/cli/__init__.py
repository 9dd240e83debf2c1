"""The commands that a person gives to the guard."""
