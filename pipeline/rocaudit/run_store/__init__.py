"""Run directories: atomic publishing, reading and integrity checks."""
