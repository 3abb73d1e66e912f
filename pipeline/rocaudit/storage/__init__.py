"""Access to local files and object stores."""
