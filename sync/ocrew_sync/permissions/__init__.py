"""What OpenCode does with permission rules."""
