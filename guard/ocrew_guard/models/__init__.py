"""Which model serves an agent: a profile on the router, a named model, or the person's own."""
