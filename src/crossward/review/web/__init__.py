"""The review's page and its server."""
