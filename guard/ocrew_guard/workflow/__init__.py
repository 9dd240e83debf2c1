"""The pipeline: plans, delegation, budgets, escalations, checkpoints, and their view for people."""
