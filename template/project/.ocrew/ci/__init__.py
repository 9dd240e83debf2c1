"""Keeps type checkers from taking the two launchers for one module."""
