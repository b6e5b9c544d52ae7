"""Fine-tuning with PyTorch. `tuned.py` runs this package as a program, away from TensorFlow."""
