"""Who may touch what: protected and secret paths, claims, and whose each change is."""
