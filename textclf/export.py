"""Write a run as an ONNX folder that needs no TensorFlow."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("export")
