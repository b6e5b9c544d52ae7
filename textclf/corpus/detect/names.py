"""What people call their columns. Each role has tiers of names, the surest first."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from textclf.corpus.tools import ADAPTERS

Tiers = tuple[frozenset[str], ...]


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(unicodedata.normalize("NFKC", line).split()) for line in lines)


BODY = _tiers(
    "text texts texte texto testo tekst metin teks текст 文本 テキスト 텍스트",
    "body content contents abstract abstracts description descriptions message messages document "
    "sentence sentences tweet tweets review reviews article narrative synopsis plot overview "
    "question utterance transcript complaint feedback selftext beschreibung inhalt nachricht "
    "contenu descripción descripcion contenido mensaje descrizione descrição omschrijving opis "
    "mensagem messaggio bericht beschrijving açıklama isi problembeschreibung 问题描述 "
    "treść описание сообщение 内容 正文 描述 评论 本文 내용",
    "comment comments post input query prompt details kommentar commentaire comentario",
    "extract excerpt snippet teaser passage paragraph token tokens words",
)
TITLE = _tiers(
    "title titles headline subject summary summaries titel betreff titre objet título titulo "
    "asunto titolo tytuł заголовок 标题 タイトル 件名 제목 "
    "assunto oggetto onderwerp başlık judul temat тема kurzbeschreibung 问题标题"
)
LABELS = _tiers(
    "labels label метки 标签 標籤 ラベル 라벨",
    "tags tag categories classes topics genres terms targets codes emotions intents "
    "subjects themes kategorien schlagworte schlagwörter themen catégories "
    "étiquettes categorías categorias etiquetas categorie etichette kategorie tagi теги категории "
    "categorieën etiketler temas рубрики 类别 分类 カテゴリ タグ 태그 분류 "
    + " ".join(name for adapter in ADAPTERS for name in adapter.label_fields),
    "category class topic genre target emotion intent theme keywords sentiment classification "
    "catégorie categoría categoria etiqueta категория",
)
ID = _tiers("id", "uid uuid guid key identifier nr no number num pmid index idx 编号")

_GUESS_WORDS = {
    *("prediction", "predictions", "predicted", "pred", "suggestion", "suggested", "model"),
    *(name for adapter in ADAPTERS for name in adapter.guess_fields),
}
_MEASURE_WORDS = {
    *("count", "num", "n", "length", "len", "date", "url"),
    *("score", "confidence", "probability", "prob", "multi"),
    *("rel", "relevance", "weight", "weights"),
}
_ABOUT_A_ROW = {  # what columns of small numbers say, where they are no labels
    *("rating", "stars", "likes", "retweets", "replies", "shares", "views", "upvotes", "priority"),
    *("raters", "annotators", "total", "sum", "fold", "year", "month", "day", "hour", "unnamed"),
    *("kfold", "split", "batch", "annotator", "rater", "judgments", "agreement", "difficulty"),
    *("score", "weight", "comments", "version", "age", "count", "num", "n", "length", "len"),
}
_ABOUT_A_LABEL = {"confidence", "conf", "probability", "prob", "score", "pred", "predicted"}
_CROWD_FIELDS = {"_golden", "_trusted_judgments", "_tainted", "_trust", "_missed"}  # CrowdFlower's
_GRADE_WORDS = {
    *("score", "scores", "value", "values", "confidence", "probability", "probabilities"),
    *("prob", "probs", "rel", "relevance", "applies", "present"),
}
_NOT_IDS = {name for adapter in ADAPTERS for name in adapter.other_ids}
_SPLIT_WORDS = {"train", "training", "valid", "validation", "val", "dev", "test", "testing", "eval"}
_MOST_WORDS = 4  # A longer name is a sentence, such as a survey's question.
_NAME_LENGTH = 40  # Familiar names are shorter than this.


class Rank(NamedTuple):
    """How well a name fits a role. A lower rank is a better fit."""

    is_partial: bool  # only one word of it is familiar, as in `ticket_text`
    tier: int
    is_indirect: bool  # it is nested, as `data.text`, or its familiar word is not its last


BEST = Rank(is_partial=False, tier=0, is_indirect=False)


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """Split `movieId`, `Movie ID` and `movie_id` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def stem(name: str) -> tuple[str, ...]:
    """Return what `Tag 1` and `tag_2` share."""
    return tuple(word for word in words(name) if not word.isdigit())


def are_alike(one: str, other: str) -> bool:
    """Tell two names that differ at most in case, spacing and punctuation."""
    letters = "".join(words(one))
    return bool(letters) and letters == "".join(words(other))


def rank(name: str, role: Tiers) -> Rank | None:
    """Return how well a name fits a role, or None if it does not."""
    field = _field_words(name, role)
    if not field or len(field) > _MOST_WORDS or is_guess(name) or name in _NOT_IDS:
        return None
    if role is not ID and _MEASURE_WORDS.intersection(field):
        return None
    for tier, familiar in enumerate(role):
        if len(field) == 1 and field[0] in familiar:
            return Rank(is_partial=False, tier=tier, is_indirect=field != stem(name))
        if field[-1] in familiar:
            return Rank(is_partial=True, tier=tier, is_indirect=False)
        if field[0] in familiar and role is not ID:
            return Rank(is_partial=True, tier=tier, is_indirect=True)
    return None


def _field_words(name: str, role: Tiers) -> tuple[str, ...]:
    """Return the words of the part of a dotted name that says what it holds."""
    field = stem(name.rstrip(".").rpartition(".")[2])
    if (
        role is LABELS and "." in name and field in (("name",), ("value",), ("responses",))
    ):  # as in tags.name
        return stem(name.split(".")[-2])
    return field


def fits(name: str, role: Tiers) -> bool:
    """Tell whether a name suggests a role at all."""
    return rank(name, role) is not None


def best_fits(names: Iterable[str], role: Tiers) -> list[str]:
    """Return the names that fit a role best: several if they tie, and none if none fits."""
    ranks = {name: fit for name in names if (fit := rank(name, role)) is not None}
    best = min(ranks.values(), default=None)
    return [name for name, fit in ranks.items() if fit == best]


def is_guess(name: str) -> bool:
    """Tell a column of what was predicted or offered from one of what was chosen."""
    return not _GUESS_WORDS.isdisjoint(stem(name))


def is_bookkeeping(name: str, others: Iterable[str] = ()) -> bool:
    """Tell `id`, `is_valid`, `num_labels` and `bug:confidence`, which can pass for 0/1 labels.

    others: the table's columns, one of which this may be about
    """
    name_words = set(stem(name))
    names_a_split = any(name_words == {"is", word} for word in _SPLIT_WORDS)
    measures_labels = name_words & _MEASURE_WORDS and name_words & {"label", "labels", "tags"}
    if names_a_split or measures_labels or name in _CROWD_FIELDS or rank(name, ID) == BEST:
        return True
    *subject, last = words(name) or ("",)
    is_about_a_label = last in _ABOUT_A_LABEL and bool(subject)
    return is_about_a_label and (":" in name or tuple(subject) in map(words, others))


def is_about_a_row(name: str) -> bool:
    """Tell `rating` and `word_count`, which can pass for a label's column of grades."""
    is_measure = not _ABOUT_A_ROW.isdisjoint(stem(name))
    return is_measure or is_bookkeeping(name) or is_guess(name) or fits(name, ID)


def names_grades(name: str) -> bool:
    """Tell `scores` and `labels.value`, which may say how far each label beside them applies."""
    return not _GRADE_WORDS.isdisjoint(stem(name)[-1:])


def names_a_part(name: str) -> bool:
    """Tell `train` and `oos_val`, but not `train_labels`."""
    return not _SPLIT_WORDS.isdisjoint(words(name)) and not is_familiar(name)


def is_nameless(name: str) -> bool:
    """Tell a column that has only its number, or pandas' stand-in for a name."""
    return stem(name) in ((), ("unnamed",))


def is_familiar(name: str) -> bool:
    """Tell whether a name suggests any role."""
    return len(name) < _NAME_LENGTH and any(fits(name, role) for role in (BODY, TITLE, LABELS, ID))
