"""The guard: it holds the crew to its roles, gates and claims. Python 3.9, standard library only."""
