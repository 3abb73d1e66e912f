"""The results of a validation, and the schemas and common columns of its tables."""
