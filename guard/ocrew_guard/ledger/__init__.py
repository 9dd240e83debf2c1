"""The record of what happened in a clone, and the state that it adds up to."""
