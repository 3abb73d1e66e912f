"""Engines implement the aggregations in `base.Engine`. They return counts and sums, and contain no statistics."""
