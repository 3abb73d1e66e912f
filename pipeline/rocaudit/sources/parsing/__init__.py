"""Parse numbers, dates and category names from strings. Ambiguous input is an error, never a guess."""
