"""Whose each uncommitted change is, and saving the person's work before the crew can touch it."""
