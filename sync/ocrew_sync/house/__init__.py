"""The house file: the answers that many projects share, laid beside each project's own."""
