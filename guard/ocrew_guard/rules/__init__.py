"""Permission rules: the wildcard matcher, the shell splitter, and the rule that decides a call."""
