"""Keep the crew out of the way of a repository's own linters, packagers and ignore rules."""
