"""What is in a file of new documents, and whether the model is still right about them."""
