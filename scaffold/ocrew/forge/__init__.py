"""Forgejo: set-up, the MCP server, the mirror of the workflow, and fleet sync."""
