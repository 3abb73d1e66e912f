"""Command implementations: each takes settings and returns a result."""
