"""One module for each command. It calls the layers below, and prints."""
