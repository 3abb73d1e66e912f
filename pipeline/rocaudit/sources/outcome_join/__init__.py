"""Join scores to outcomes from another table, apply the outcome window, and count every row's status."""
