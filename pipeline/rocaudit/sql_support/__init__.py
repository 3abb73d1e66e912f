"""SQL tokenization, validation, quoting and templates, independent of any connection."""
