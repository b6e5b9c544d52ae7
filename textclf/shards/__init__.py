"""The split, the record format, the writer and the manifest."""
