"""Split, tokenize and write a corpus as TFRecord shards."""

from textclf.cli import launch

if __name__ == "__main__":
    launch("shard")
