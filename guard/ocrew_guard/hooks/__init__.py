"""The one git hook that a person's commits meet: the check of claims."""
