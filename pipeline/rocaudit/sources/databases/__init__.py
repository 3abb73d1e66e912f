"""Sources backed by a database or by Spark."""
