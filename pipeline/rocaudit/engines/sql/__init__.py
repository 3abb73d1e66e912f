"""Aggregation with the SQL templates in `sql/`."""
