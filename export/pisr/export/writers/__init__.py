"""One function for each format, which reads the op graph."""
