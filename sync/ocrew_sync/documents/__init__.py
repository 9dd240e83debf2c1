"""YAML, frontmatter and JSONC read with positions, and edited so that untouched bytes stay."""
