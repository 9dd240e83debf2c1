"""Work that code runs, with no request of the lead between its steps: crew_change, plans and scripts.

All three hand their jobs to the one scheduler, which has the plugin start the subagents.
"""
