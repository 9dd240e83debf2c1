"""Whose each uncommitted change is, and saving the person's work before the crew can touch it.

A *call* is one tool call of an agent. A *look* compares the worktree with what the guard saw last time.
The guard looks whenever a call begins or ends, so the same calls were open for the whole time between two
looks, and a change was made either by one of them or by the person.
"""
