"""Work that code runs, with no request of the lead between its steps: plans and scripts.

Both hand their jobs to the one scheduler, which has the plugin start the subagents.
"""
