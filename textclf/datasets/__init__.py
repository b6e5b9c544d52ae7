"""A corpus prepared for training: its split, its records, its manifest and their cache."""
