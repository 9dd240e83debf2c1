"""Work with a forge: Forgejo or GitHub. Only `backends` knows their paths and fields."""
