"""`textclf label`: a person, or a language model, labels documents into a suggestion file."""
