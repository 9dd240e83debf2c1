"""From a template and answers to a project's files, in memory."""
