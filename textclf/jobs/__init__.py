"""One function for each use case. Each takes a config, returns a record, and prints nothing."""
