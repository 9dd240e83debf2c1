"""What a sync would change in a project. Nothing here writes."""
