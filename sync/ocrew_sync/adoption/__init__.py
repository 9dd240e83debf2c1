"""Add the crew to a repository that already has code, settings and agents, and take it out again."""
