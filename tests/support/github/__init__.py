"""A stand-in for GitHub on loopback. It keeps state, serves git, and stages the refusals that GitHub
documents. Every request and every reply is checked against GitHub's published OpenAPI description."""
