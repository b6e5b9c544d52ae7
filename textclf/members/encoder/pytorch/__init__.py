"""Fine-tuning with PyTorch. `tuned.py` runs this in a process of its own, away from TensorFlow."""

import os

# The model is built from files that are at hand.
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TRANSFORMERS_VERBOSITY": "error"}
