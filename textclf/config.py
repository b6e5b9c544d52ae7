"""Every setting, with its default, bounds and meaning. Values are checked once, here."""

import codecs
import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError, model_validator
from pydantic.fields import FieldInfo

from textclf.errors import ConfigError

Keys = Mapping[str, Any]  # values by their dotted keys, as in {"train.epochs": 3}
_SEED_LIMIT = 2**31
MOST_CHECKED = 10_000  # rows of an audit
_SEPARATOR_NAMES = {"tab": "\t", "space": " ", "\\n": "\n"}
# A password, a query, or a token before the host.
_URL_WITH_SECRET = re.compile(r"\w+://([^/]*:.*@|[^?]*\?[^/]*=)|https?://[^/]*@")


def _key(default: Any, meaning: str, **bounds: Any) -> Any:
    return Field(default, description=meaning, **bounds)


class Section(BaseModel):
    """A group of keys, checked strictly and then frozen."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class DataConfig(Section):
    """Where the corpus is, and what overrules the detection of its layout."""

    path: str | list[str] | None = _key(
        None, "The corpus: a file, a folder or a glob; or [several], later ones correcting earlier."
    )
    valid_path: str | None = _key(None, "A ready-made validation part.")
    test_path: str | None = _key(None, "A ready-made test part.")
    unlabelled_path: str | None = _key(None, "Texts without labels, to learn the language from.")
    feature_columns: str | list[str] | None = _key(
        None, "Further [columns,to,learn,from]: categories, lists, numbers and dates."
    )
    text_column: str | list[str] | None = _key(None, "The text's column, or [several,joined].")
    label_column: str | list[str] | None = _key(None, "The labels' column, or [several].")
    label_separator: str | None = _key(None, "What separates the labels in a cell, or none.")
    label_threshold: float | None = _key(
        None, "The least share, count or grade that gives a label; 0 for labels as written.", ge=0
    )
    blank_labels: Literal["negative", "unlabelled"] | None = _key(
        None, "A row with blank labels is negative, or unlabelled; by default as the data shows."
    )
    id_column: str | None = _key(None, "The ids' column, or none.")
    encoding: str | None = _key(None, "The files' encoding, such as cp1250.")
    delimiter: str | None = _key(None, "What separates the cells, or none for a text a line.")
    quoting: Literal["auto", "standard", "single", "none"] = _key(
        "auto", "Whether double or single quotes enclose cells."
    )
    header: int | None = _key(None, "The line of the column names; 0 for none.", ge=0)
    sheet: str | None = _key(None, "The workbook's sheet.")
    merge_rows: bool | None = _key(None, "Whether rows with the same text are one document.")
    rejects: str | None = _key(None, "Skip bad rows, and write them to this file.")

    @model_validator(mode="after")
    def _knows_encoding(self) -> Self:
        try:
            b"".decode(codecs.lookup(self.encoding or "utf-8").name)
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"data.encoding={self.encoding} is unknown; try cp1252") from None
        return self


class SplitConfig(Section):
    """How documents are divided into training, validation and test parts."""

    valid: float = _key(0.2, "Share split off for validation.", gt=0, lt=1)
    test: float = _key(0.0, "Share split off for testing.", ge=0, lt=1)
    by: Literal["labels", "group", "order"] = _key(
        "labels", "Stratify by labels; also keep each group together; or hold out the newest."
    )
    column: str | None = _key(None, "The groups' column, or the dates or numbers to order by.")
    seed: int | None = _key(None, "The split's seed; by default seed.", ge=0, lt=_SEED_LIMIT)
    folds: int | None = _key(
        None, "Cross-validate in this many folds, then fit on everything; 1 for none.", ge=0, le=100
    )

    @property
    def has_folds(self) -> bool:
        """Whether there is more to hold out than the validation part."""
        return (self.folds or 0) > 1

    def check_folds(self, by: str) -> None:
        """Refuse folds of documents that were split by group or by order."""
        if self.has_folds and by != "labels":
            raise ConfigError(
                f"split.folds would mix what split.by={by} keeps apart. To fit on everything, "
                "type train.refit=true instead."
            )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.by == "group" and not self.column:
            raise ValueError("split.by=group needs split.column=NAME")
        if self.by == "labels" and self.column:
            raise ValueError("split.column needs split.by=group or split.by=order")
        self.check_folds(self.by)
        if self.valid + self.test >= 1:
            raise ValueError("split.valid and split.test must add up to less than 1")
        return self


class TokenizerConfig(Section):
    """How texts become token ids."""

    vocabulary_size: int = _key(100_000, "Most tokens known, with padding and unknown.", ge=3)
    min_count: int = _key(5, "Training documents that must have a token to know it.", ge=1)
    max_tokens: int = _key(2_000, "Longer documents are cut to this many tokens.", ge=1)
    keep: Literal["head", "tail"] = _key("head", "The end of a long document that is kept.")
    pretrained: str | None = _key(None, "Vectors: a Hugging Face name, a folder or a text file.")


class ShardConfig(Section):
    """Where shards go, and how many there are."""

    dir: str | None = _key(None, "The shard folder; by default a new one under data/shards/.")
    count: int = _key(10, "Number of training shards.", ge=1, le=99_999)


class ModelConfig(Section):
    """Which members a model has, and their shape."""

    name: str = _key("lstm", "The recipe's name; choose a recipe with model=NAME.")
    kernel: Literal["auto", "native", "cudnn", "keras", "unrolled"] = _key(
        "auto", "The code that computes the LSTM; auto is cuDNN on a GPU, and else native."
    )
    embedding_size: int = _key(256, "Width of a token's vector.", ge=1, le=8192)
    units: int = _key(128, "Width of the LSTM.", ge=1, le=8192)
    dropout: float = _key(0.1, "Dropout before the output layer.", ge=0, lt=1)
    word_dropout: float = _key(0.0, "Share of a batch's distinct tokens dropped.", ge=0, lt=1)
    embedding_dropout: float = _key(0.0, "Dropout within their vectors.", ge=0, lt=1)
    bidirectional: bool = _key(False, "Read each document backwards too.")
    pooling: Literal["last", "mean_max", "attention"] = _key("last", "How states are summed up.")
    max_tokens: int | None = _key(None, "The network reads only this many tokens of a text.", ge=1)
    members: list[str] = _key(["network"], "The members to train and blend.", min_length=1)
    baseline: bool = _key(False, "Add the linear baseline to the members.")


class TrainConfig(Section):
    """How the members are trained. Most keys are for those that learn in epochs."""

    adapt: bool = _key(False, "Let the corpus's size choose the network's shape too.")
    epochs: int = _key(3, "The most epochs to run; more on a small corpus.", ge=1)
    batch_size: int = _key(128, "Documents per step; fewer on a small corpus.", ge=1)
    learning_rate: float = _key(4e-3, "Adam's peak rate, which then falls linearly.", gt=0)
    warmup: float = _key(0.03, "Share of the steps over which the rate rises.", ge=0, lt=1)
    rare_label_weight: float = _key(
        0.0, "A true label counts its odds against, to this power.", ge=0, le=1
    )
    patience: int = _key(3, "Stop after this many epochs without a better score.", ge=1)
    precision: Literal["auto", "float32", "bfloat16", "int16"] = _key(
        "auto", "Of the LSTM's matrix products in training."
    )
    max_batch_tokens: int = _key(131_072, "A larger batch is worked through in parts.", ge=1)
    lazy_adam: bool = _key(True, "Update only the embedding rows that a batch used.")
    profile_steps: int = _key(0, "Record a TensorBoard profile of this many steps.", ge=0)
    checkpoint_minutes: float = _key(10.0, "Save this often, and after each epoch.", ge=0)
    start_from: str | None = _key(None, "An earlier run, whose weights this one starts from.")
    keep_documents: bool | None = _key(
        None, "Take that run's documents along; by default unless the labels are all different."
    )
    in_memory: bool = _key(False, "Feed the native kernel from memory, without TensorFlow.")
    deterministic: bool = _key(True, "False reads shards in whatever order is quickest.")
    refit: bool = _key(False, "At the end, fit again on the training and validation parts.")
    distill: bool = _key(False, "Ship a quick model that the slow members have taught.")
    linear_cost: float | None = _key(
        None, "The linear member's C; by default a few are tried.", gt=0
    )
    linear_characters: bool = _key(True, "Give it runs of characters too, where they fit.")
    linear_tree: bool | None = _key(None, "Make it a label tree; by default over 1,000 labels.")


class EncoderConfig(Section):
    """The pretrained transformer of `model=pretrained` and `model=encoder`."""

    name: str | None = _key(None, "A Hugging Face name[@revision] or a folder; else by language.")
    max_tokens: int | None = _key(
        None, "It reads this many tokens; by default its own length.", ge=3
    )
    int8: bool | None = _key(None, "Round its weights; by default unless that lowers the score.")
    cost: float = _key(7.0, "The C of the frozen encoder's dense layer.", gt=0)


class LabelsConfig(Section):
    """What is known of the labels, beyond their examples."""

    map: str | None = _key(None, "A file of labels and their new names; a blank name drops one.")
    min_count: int = _key(1, "Drop labels that fewer documents have.", ge=1)
    hierarchy: str | None = _key(
        None, "What separates parent from child in a name, or a file of children and parents."
    )
    descriptions: str | None = _key(None, "A file of labels and their meanings or synonyms.")


class SearchConfig(Section):
    """How long `search` goes on."""

    minutes: float = _key(10.0, "The time for the whole search.", gt=0)


class SuggestConfig(Section):
    """What `suggest` lists."""

    count: int = _key(
        100, "How many documents to list, or for a language model to label.", ge=1, le=10_000
    )
    errors: bool = _key(False, "List the corpus's likely label errors instead.")


class AuditConfig(Section):
    """How `audit` divides a file, and what it has a person check."""

    by: str | None = _key(None, "A column of groups, or of dates, which are taken by month.")
    count: int = _key(200, "How many rows to check by hand.", ge=1, le=MOST_CHECKED)
    sheet: str | None = _key(None, "The file that lists them; by default check.xlsx in output.")


class LLMConfig(Section):
    """The language model that labels documents for `label`, in place of a person."""

    url: str | None = _key(None, "The base of its chat API, such as http://127.0.0.1:8080/v1.")
    model: str | None = _key(None, "Its name on that server.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.url) != bool(self.model):
            raise ValueError("llm.url and llm.model go together; type both")
        if self.url and not re.match(r"https?://[^/]", self.url):
            raise ValueError("llm.url must start with http:// or https://")
        return self


class Goal(Section):
    """What the labels' thresholds are tuned for."""

    goal: Literal["micro_f1", "macro_f1", "precision"] = _key(
        "micro_f1", "What thresholds are tuned for: micro_f1, macro_f1 or precision."
    )
    precision: float = _key(0.9, "Each label's least precision, for that goal.", gt=0, lt=1)
    value: float | None = _key(None, "Your own threshold, for all labels.", ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _implies_goal(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if "precision" in values:
            values = {"goal": "precision", **values}
        if values.get("value") is not None and values.get("goal", "micro_f1") != "micro_f1":
            raise ValueError("threshold.value leaves nothing to tune; leave out it or the goal")
        return values


class ThresholdConfig(Goal):
    """How scores become labels. A key that is not given stays as the model has it."""

    label: str | None = _key(None, "Ask the precision or the value of this label alone.")
    rules: str | None = _key(
        None, "A table of single labels, each with its precision, recall or threshold."
    )
    min_labels: int = _key(0, "Give each document at least this many labels.", ge=0)
    max_labels: int | None = _key(None, "Give each document at most this many labels.", ge=1)
    review: float = _key(0.0, "Flag the least sure documents: this share of them.", ge=0, le=1)

    @property
    def sets_goal(self) -> bool:
        """Whether any of the goal's keys was given."""
        return not (self.label or self.model_fields_set.isdisjoint(Goal.model_fields))

    @model_validator(mode="after")
    def _asks_something_of_label(self) -> Self:
        if self.label and self.value is None and self.goal != "precision":
            raise ValueError("threshold.label needs threshold.precision or threshold.value")
        return self


class ExportConfig(Section):
    """What an export holds."""

    saved_model: bool = _key(False, "Write a TensorFlow SavedModel too.")


class ServeConfig(Section):
    """Where the server listens, and how much it accepts."""

    host: str = _key("127.0.0.1", "The address to listen on; 0.0.0.0 for all.")
    port: int = _key(8000, "The port; 0 for any free one.", ge=0, le=65535)
    allowed_hosts: str | list[str] = _key([], "Further names by which it may be reached.")
    open: bool = _key(False, "Serve beyond this machine without a token.")
    max_texts: int = _key(1000, "Most texts in a request.", ge=1)
    max_bytes: int = _key(2_000_000, "Most bytes in a request.", ge=1)


class RayConfig(Section):
    """The Ray cluster that does the work, if any."""

    address: str | None = _key(None, "Work on Ray: local, auto, or a cluster's HOST:PORT.")
    workers: int | None = _key(None, "The most workers to use there; by default all.", ge=1)


class DemoConfig(Section):
    """The size of the synthetic corpus."""

    documents: int = _key(6000, "Size of the synthetic demo corpus.", ge=2)
    words: int = _key(30, "Mean length of its documents.", ge=1)


class Config(Section):
    """All settings of one command. `make_config` makes it."""

    _typed: Keys = PrivateAttr(default_factory=dict)
    _file: str | None = PrivateAttr(None)

    data: DataConfig = DataConfig()
    split: SplitConfig = SplitConfig()
    tokenizer: TokenizerConfig = TokenizerConfig()
    shard: ShardConfig = ShardConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    encoder: EncoderConfig = EncoderConfig()
    labels: LabelsConfig = LabelsConfig()
    search: SearchConfig = SearchConfig()
    suggest: SuggestConfig = SuggestConfig()
    audit: AuditConfig = AuditConfig()
    llm: LLMConfig = LLMConfig()
    threshold: ThresholdConfig = ThresholdConfig()
    export: ExportConfig = ExportConfig()
    serve: ServeConfig = ServeConfig()
    ray: RayConfig = RayConfig()
    demo: DemoConfig = DemoConfig()
    seed: int = _key(
        777, "The seed of the split, order, weights and dropout.", ge=0, lt=_SEED_LIMIT
    )
    device: Literal["auto", "cpu", "gpu"] = _key("auto", "Where the network runs.")
    threads: int | None = _key(None, "Cores to use; by default all that the process may.", ge=1)
    run: str | None = _key(None, "A run or export; by default a new, or the newest, in outputs/.")
    input: str | None = _key(None, "Where documents are read; - is standard input.")
    output: str | None = _key(None, "Where results are written.")
    overwrite: bool = _key(False, "Let output replace a file that is not textclf's own.")
    text: str | None = _key(None, "One text to label, with an answer made for reading.")
    top_k: int | None = _key(None, "Choose this many labels for each document.", ge=1)
    explain: bool = _key(False, "Add the words that drove each label.")
    keep_columns: bool = _key(False, "Write the input's own columns before the predictions.")
    rank_by: Literal[
        "micro_f1", "macro_f1", "precision_at_1", "ndcg_at_5", "ndcg_at_20", "recall_at_20"
    ] = _key("micro_f1", "The validation score by which runs are ranked.")
    predictions: str | None = _key(None, "Another model's predictions, to be scored.")

    @model_validator(mode="after")
    def _refits_after_folds(self) -> Self:
        if self.split.has_folds and not self.train.refit and "refit" in self.train.model_fields_set:
            raise ValueError("split.folds always ends in a refit; leave train.refit=false out")
        return self

    @property
    def typed(self) -> Keys:
        """The keys that the user gave, as opposed to the recipe's and the defaults."""
        return self._typed

    @property
    def file(self) -> str | None:
        """The user's file of keys, if there is one."""
        return self._file

    @property
    def split_seed(self) -> int:
        """The seed that decides which documents are held out."""
        return self.seed if self.split.seed is None else self.split.seed

    def with_keys(self, keys: Keys) -> "Config":
        """Return the config as if these keys had been typed last."""
        return make_config({**self.typed, **keys}, self.given(), self.file)

    def given(self) -> dict[str, Any]:
        """Return the keys that the user or the recipe set, as opposed to defaults."""
        return flatten(self.model_dump(exclude_unset=True))

    def flat(self, *sections: str) -> dict[str, Any]:
        """Return every key of the named sections, or of all."""
        return flatten(self.model_dump(include=set(sections) or None))


def _fields(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, info in section.model_fields.items():
        if isinstance(info.default, Section):
            yield from _fields(type(info.default), f"{name}.")
        else:
            yield prefix + name, info


KEYS = dict(_fields(Config))


def make_config(typed: Keys, recipe: Keys | None = None, file: str | None = None) -> Config:
    """Lay the user's keys over a recipe's and the defaults, and check them."""
    keys = {**(recipe or {}), **typed}
    for key, value in keys.items():
        check_key(key)
        if key != "text":
            check_no_secret(str(value), key)
    try:
        config = Config.model_validate(nest(keys))
    except ValidationError as error:
        raise ConfigError(f"{_explain(error)}. --help lists the keys and defaults.") from None
    config._typed, config._file = dict(typed), file
    return config


def check_key(key: str) -> None:
    """Refuse a key that does not exist, and suggest the nearest one."""
    if key not in KEYS:
        near = [known for known in KEYS if known.endswith(f".{key}")]
        near = near or difflib.get_close_matches(key, KEYS, n=1)
        hint = f"Did you mean {' or '.join(near)}? " if near else ""
        raise ConfigError(f"There is no key {key!r}. {hint}--help lists the keys.")


def check_no_secret(value: str, subject: str) -> None:
    """Refuse a URL that holds credentials, since paths are stored and shown. Do not quote it."""
    if _URL_WITH_SECRET.search(value):
        raise ConfigError(
            f"{subject} is a URL with a password or a query, which would be stored and shown. "
            "Type it as s3://BUCKET/KEY, and give credentials as the store's own tools take them, "
            "such as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"][:2]))
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    return f"{key}={fault['input']} is not possible: {reason}" if key in KEYS else reason


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn {"a": {"b": 1}} into {"a.b": 1}."""
    flat = {}
    for name, value in nested.items():
        key = f"{prefix}{name}"
        flat.update(flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value})
    return flat


def nest(keys: Keys) -> dict[str, Any]:
    """Turn {"a.b": 1} into {"a": {"b": 1}}."""
    nested: dict[str, Any] = {}
    for key, value in keys.items():
        section, _, name = key.rpartition(".")
        if section:
            nested.setdefault(section, {})[name] = value
        else:
            nested[name] = value
    return nested


def as_typed(value: object) -> str:
    """Spell a key's value as a command line takes it."""
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def as_words(keys: Keys) -> list[str]:
    """Spell keys as a command line takes them."""
    return [f"{key}={as_typed(value)}" for key, value in keys.items()]


def as_list(names: str | list[str] | None) -> list[str]:
    """Return the names in a key that takes none, one or several."""
    return [names] if isinstance(names, str) else list(names or ())


def character(typed: str | None) -> str | None:
    """Read the name of a separator that is hard to type, such as `tab`."""
    return "\t" if typed == "\\t" else _SEPARATOR_NAMES.get(typed or "", typed)


def spelt(separator: str) -> str:
    """Name a separator as `character` reads it."""
    return next((name for name, mark in _SEPARATOR_NAMES.items() if mark == separator), separator)
