"""The commands. Each has a function of its name in `commands.py`."""

from typing import NamedTuple


class Command(NamedTuple):
    """What --help says of a command."""

    purpose: str
    keys: str  # the keys and sections that it uses
    takes_folders: bool = False  # as words of their own

    def uses(self, key: str) -> bool:
        """Tell whether a key, or its section, is among this command's."""
        return not {key, key.partition(".")[0]}.isdisjoint(self.keys.split())


_TRAINING_KEYS = (
    "data split tokenizer shard model train encoder labels threshold demo seed device threads run "
    "ray"
)
COMMANDS = {
    "shard": Command(
        "Split, tokenize and write a corpus as TFRecord shards.",
        "data split tokenizer shard labels.map labels.min_count labels.hierarchy demo seed threads "
        "ray",
    ),
    "train": Command(
        "Train a classifier, sharding first if need be.",
        _TRAINING_KEYS,
    ),
    "search": Command("Find the best run that a given time allows.", f"search {_TRAINING_KEYS}"),
    "compare": Command(
        "Show the runs named, or those under outputs/, side by side.",
        "run output overwrite rank_by",
        takes_folders=True,
    ),
    "evaluate": Command(
        "Score a run, or another model's predictions, on labelled documents.",
        "run input predictions output overwrite data shard.dir labels.map labels.hierarchy "
        "threshold device threads",
    ),
    "predict": Command(
        "Label the documents of a file or of standard input.",
        "run input text output overwrite top_k explain keep_columns data threshold device threads "
        "ray",
    ),
    "suggest": Command(
        "List the documents that are most worth labelling or correcting next.",
        "run input output overwrite suggest data threshold device threads",
    ),
    "label": Command(
        "Label documents on a page with a model's help, or have a language model label them.",
        "data labels output suggest.count llm serve.host serve.port serve.allowed_hosts serve.open "
        "model encoder seed threads",
    ),
    "audit": Command(
        "Say what is in a file of new documents, and whether the model is still right.",
        "run input output overwrite audit data threshold device threads",
    ),
    "export": Command(
        "Write a run as an ONNX folder that needs no TensorFlow.",
        "run output overwrite export threshold input data device threads",
    ),
    "serve": Command("Serve a run or an export over HTTP.", "run serve threshold device threads"),
    "demo": Command("Write the synthetic demo corpus to a file.", "demo seed output overwrite"),
}


def usage() -> str:
    """Return the list of commands, for `textclf --help`."""
    lines = [f"  {name:10}{command.purpose}" for name, command in COMMANDS.items()]
    return "\n".join(["Usage: textclf COMMAND [key=value ...] [--help]", "", *lines])
