"""Build ONNX graphs and run them, for the members that need to."""
