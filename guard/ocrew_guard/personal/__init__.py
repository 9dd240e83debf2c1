"""The person's own OpenCode in a project with a crew: their set-up, their agents, and opting out."""
