"""Object storage, and whatever else has an fsspec URL. Only this package imports fsspec."""
