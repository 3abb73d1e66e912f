"""Read every kind of source as the same stream of typed batches."""
