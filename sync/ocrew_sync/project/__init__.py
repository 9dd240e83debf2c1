"""Finding projects, and reading a project's files from a folder or a commit."""
