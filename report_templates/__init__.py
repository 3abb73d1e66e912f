"""Jinja templates and styles of the reports."""
