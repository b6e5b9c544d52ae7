"""What people call their columns. Each role has tiers of names, the surest first."""

import re
import unicodedata
from functools import lru_cache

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
)
TITLE = _tiers(
    "title titles headline subject summary summaries titel betreff titre objet título titulo "
    "asunto titolo tytuł заголовок 标题 タイトル 件名 제목 "
    "assunto oggetto onderwerp başlık judul temat тема kurzbeschreibung 问题标题"
)
LABELS = _tiers(
    "labels label метки 标签 標籤 ラベル 라벨",
    "tags tag categories classes topics genres terms choices targets cats codes emotions intents "
    "subjects themes taxonomy accept kategorien schlagworte schlagwörter themen catégories "
    "étiquettes categorías categorias etiquetas categorie etichette kategorie tagi теги категории "
    "categorieën etiketler temas рубрики 类别 分类 カテゴリ タグ 태그 분류",
    "category class topic genre target emotion intent theme keywords sentiment classification "
    "catégorie categoría categoria etiqueta категория",
)
ID = _tiers("id", "uid uuid guid key identifier nr no number num pmid index idx 编号")
_NOT_TRUTH, _COUNTS, _PARTS = _tiers(
    "prediction predictions predicted pred suggestion suggested model drafts options",
    "count num n length len date url score confidence probability prob multi",
    "train training valid validation val dev test",
)


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """Split `movieId`, `Movie ID` and `movie_id` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def stem(name: str) -> tuple[str, ...]:
    """Return what `Tag 1` and `tag_2` share."""
    return tuple(word for word in words(name) if not word.isdigit())


def rank(name: str, tiers: Tiers) -> int | None:
    """Return how well a name fits a role, from 0 for best. Whole names beat parts of names."""
    whole, last = stem(name), stem(name.rstrip(".").rpartition(".")[2])
    if "." in name and last in (("name",), ("value",), ("label",)):  # as in tags.name
        last = stem(name.split(".")[-2]) if tiers is LABELS and last != ("label",) else last
    if not last or is_guess(name) or (len(last) > 4):
        return None
    if tiers is not ID and _COUNTS.intersection(last):
        return None
    for tier, names in enumerate(tiers):
        if len(last) == 1 and last[0] in names:
            return 2 * tier + (last != whole)
    for tier, names in enumerate(tiers):
        if last[-1] in names or (tiers is not ID and last[0] in names):
            return 2 * (len(tiers) + tier) + (last[-1] not in names)
    return None


def is_guess(name: str) -> bool:
    """Tell a column of what was predicted or offered from one of what was chosen."""
    return bool(_NOT_TRUTH.intersection(stem(name)))


def is_bookkeeping(name: str) -> bool:
    """Tell `is_valid` and `num_labels`, which can pass for a label's 0/1 column."""
    whole = set(stem(name))
    is_part = "is" in whole and len(whole) == 2 and whole & _PARTS
    return bool(is_part or (whole & _COUNTS and whole & {"label", "labels", "tags"}))


def is_known(name: str) -> bool:
    return len(name) < 40 and any(rank(name, t) is not None for t in (BODY, TITLE, LABELS, ID))
