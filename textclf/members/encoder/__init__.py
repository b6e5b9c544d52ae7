"""Two members made from a pretrained transformer: `frozen.py` as it is, `tuned.py` fine-tuned."""
