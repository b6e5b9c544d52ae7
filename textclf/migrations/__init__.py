"""Turn what earlier releases stored into today's formats.

Each function takes the content of an older JSON file and its path, and returns today's content.
docs/formats.md lists the versions. The files themselves are never changed.
"""

from pathlib import Path
from typing import Any

Content = dict[str, Any]

FIRST_WORD_RULES = 1  # They kept no signs, and folded only the case.

# The keys in the fingerprint of shards up to version 2. The later ones counted unless they had
# these values.
_FIRST_KEYS = (
    *("data.text_column", "data.label_column", "data.label_separator", "data.id_column"),
    *("data.encoding", "data.delimiter", "data.quoting", "data.header", "data.sheet"),
    *("data.merge_rows", "data.rejects", "split.valid", "split.test", "split.by", "split.column"),
    *("tokenizer.vocabulary_size", "tokenizer.min_count", "tokenizer.max_tokens"),
    *("tokenizer.keep", "tokenizer.pretrained", "shard.count", "seed"),
)
_LATER_KEYS = {
    "data.label_threshold": None,
    "data.blank_labels": None,
    "labels.map": None,
    "labels.min_count": 1,
    "labels.hierarchy": None,
}
_FIRST_MODEL_FILES = ("tokenizer.json", "linear.npz", "weights.npz", "model.onnx")


def manifest(content: Content, _path: Path) -> Content:
    """Upgrade a shard folder's manifest.json."""
    settings = _shard_settings(content["settings"])
    return _with_learnt_parents(content) | {"settings": settings}


latest_shards = manifest  # latest.json has the settings in the same place


def _with_learnt_parents(content: Content) -> Content:
    """Up to fd152fd, a document's labels included their parents, and a model learnt those too."""
    return content | {"relabelling": content.get("relabelling", {}) | {"adds_parents": True}}


def _shard_settings(keys: Content) -> Content:
    rules = keys.get("rules") or _first_rules(keys)
    return keys | {"rules": rules | {"guards": False}}


def _first_rules(keys: Content) -> Content:
    later = [key for key, usual in _LATER_KEYS.items() if keys.get(key, usual) != usual]
    hashed = [*_FIRST_KEYS, *later]
    return {"words": FIRST_WORD_RULES, "cleans": False, "salt": (1, 3), "hashed_keys": hashed}


def tokenizer(content: Content, _path: Path) -> Content:
    """Upgrade a tokenizer.json. Nothing says which words many documents had, so none is public."""
    private = [] if content.get("subwords") else list(range(2, len(content["vocabulary"])))
    return with_word_rules(content) | {"private": private, "is_excerpt": False}


def with_word_rules(content: Content) -> Content:
    """Complete the content of a file from before word rules had numbers, JSON or arrays."""
    return {"word_rules": FIRST_WORD_RULES} | content


def known_words(arrays: Content) -> Content:
    """Complete a profile-words.npz. Up to fd152fd, all words counted alike."""
    import numpy as np

    return {"weights": np.ones(len(arrays["hashes"]) + 1, np.uint8)} | with_word_rules(arrays)


def with_levels(arrays: Content) -> Content:
    """Complete a linear.npz from before weights were rounded: each is a level of its own."""
    if "levels" in arrays:
        return arrays
    import numpy as np

    return arrays | {"levels": arrays["data"], "data": np.arange(len(arrays["data"]), dtype="u4")}


def run_settings(content: Content, _path: Path) -> Content:
    """Upgrade a run's config.json. In version 1, a model also had the test part's own labels."""
    shards, config = content["shards"], content["config"]
    shards = shards | {
        "settings": _shard_settings(shards["settings"]),
        "learns_test_labels": shards.get("learns_test_labels", content["format_version"] == 1),
    }
    if config["model"].get("kernel") == "portable":
        config["model"]["kernel"] = "auto"
    return content | {"shards": shards}


def model(content: Content, path: Path) -> Content:
    """Upgrade a model.json. Version 1 has no hashes, so its files are taken as they are."""
    content = _with_learnt_parents({key: own for key, own in content.items() if key != "model"})
    if content.get("files") is not None:
        return content
    from textclf.system.records import StoredFile

    paths = (path.with_name(name) for name in _FIRST_MODEL_FILES)
    return content | {"files": [StoredFile.of(path) for path in paths if path.is_file()]}


def export(content: Content, path: Path) -> Content:
    """Upgrade an export.json. In version 1, it alone has a hash, which is checked here."""
    from textclf.errors import Damaged
    from textclf.system.storage import sha256

    graph = path.with_name("model.onnx")
    is_first = content["format_version"] == 1
    if is_first and not (graph.is_file() and sha256(graph) == content["graph_sha256"]):
        raise Damaged(
            f"The graph in {path.parent} is missing or has changed. Copy or export it again."
        )
    return content
