"""The steps of the Actions workflows."""
