"""What every part of the engine needs: errors, text, git and worker processes."""
