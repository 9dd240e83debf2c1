"""The way from a change to a commit: the test gate, the review gate and git."""
