"""The `shard` command."""

from textclf.config import Config
from textclf.shards.cache import prepare
from textclf.system import console, ray


def run(config: Config) -> None:
    """Split, tokenize and write the corpus unless that is done, and print what it holds."""
    with ray.connected(config):
        shards = prepare(config, repair=True)
    manifest = shards.manifest
    console.table(["the data", ""], manifest.summary.table())
    console.result("")
    console.table(
        ["part", "documents", "tokens", "shards"],
        [[name, s.documents, s.tokens, len(s.shards)] for name, s in manifest.splits.items()],
    )
    console.result(
        f"{len(manifest.labels):,} labels and {manifest.vocabulary_size:,} known tokens. "
        f"{manifest.truncated:,} documents were cut at "
        f"{manifest.settings.tokenizer.max_tokens:,} tokens."
    )
    for remark in manifest.summary.remarks():
        console.result(remark)
    console.result(f"Shards: {shards.folder}\nTrain on them with: python -m textclf.train")
