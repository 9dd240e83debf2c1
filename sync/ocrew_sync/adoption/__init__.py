"""Adding the crew to a repository that already has code, settings and agents."""
