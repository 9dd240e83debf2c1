"""The ocrew command line."""
