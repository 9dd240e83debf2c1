"""What an agent's command can reach."""
