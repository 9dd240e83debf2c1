"""What stays the person's in a project with a crew: their OpenCode set-up, their agents, and opting out."""
