"""Pattern files, and what the `pattern` commands read and print."""
