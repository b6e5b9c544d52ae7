"""doccano's JSON Lines and CSV."""

from textclf.corpus.exports.base import Adapter


class Doccano(Adapter):
    """Its CSV joins labels with `#`, and its intent projects call them `cats`, as spaCy does."""

    label_fields = ("cats",)
    separators = ("#",)
