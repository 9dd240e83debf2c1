"""Three-way merges: `base` is the last render, `mine` the owner's file, `theirs` the new render."""
