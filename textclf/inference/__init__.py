"""The saved classifier: raw text in, scores and labels out."""
