"""A trained model, and the way from raw text to its labels."""
