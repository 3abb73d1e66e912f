"""Option declarations, parsing and validation. No module in this package imports a numeric library."""
