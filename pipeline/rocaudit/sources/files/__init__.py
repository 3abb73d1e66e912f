"""Discover files, detect their formats, and read them as one table."""
