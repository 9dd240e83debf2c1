"""The engine: render a template, merge it into projects, and evaluate permission rules."""

__version__ = "0.2.0"
