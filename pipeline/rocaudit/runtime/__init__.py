"""Process-level services: threads, memory limits, temporary directories, logging and redaction."""
