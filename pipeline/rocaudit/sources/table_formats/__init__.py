"""Read Delta and Iceberg tables, whose metadata determines which files and rows are current."""
