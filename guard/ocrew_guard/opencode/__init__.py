"""The guard's answers to the OpenCode plugin."""
