"""The steps of the Forgejo Actions workflows. Managed by `ocrew sync`."""
