"""What every part of the guard needs: the project, its settings, files, git and errors."""
