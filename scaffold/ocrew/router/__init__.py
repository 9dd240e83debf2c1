"""The agents' profiles on OmniRoute: the file, the router, and the difference between them."""
