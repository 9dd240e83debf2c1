"""Faults in OpenCode agents and configuration. Each module holds one family of checks."""
