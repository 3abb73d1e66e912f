"""The SQL that DuckDB, PostgreSQL and Spark share."""
