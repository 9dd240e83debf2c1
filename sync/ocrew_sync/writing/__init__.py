"""Carrying a plan out: in a folder, as a commit, on a branch, or across a fleet."""
