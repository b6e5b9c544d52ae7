"""The bodies of the service's requests and responses. Docstrings show in its OpenAPI schema."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from textclf.corpus.cells import as_feature
from textclf.corpus.column_kinds import Kind
from textclf.text.texts import Texts

Cell = str | int | float | bool | None


class Query(BaseModel):
    """Texts to label, and how to choose their labels."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    texts: list[str] = Field(description="The texts to label.", examples=[["My invoice is wrong"]])
    ids: list[str] | None = Field(None, description="One for each text; by default 1, 2, 3, …")
    columns: list[dict[str, Cell | list[Cell]]] | None = Field(
        None, description="Each text's cells in the model's feature columns, if it has any."
    )
    top_k: int | None = Field(None, ge=1, description="Choose this many labels.")
    threshold: float | None = Field(None, ge=0, le=1, description="The least score to choose.")
    explain: bool = Field(False, description="Add the words that drove each label. Slow.")
    all_scores: bool = Field(
        False,
        description="Give every score, or all of a label tree's candidates, not only the top 20.",
    )
    count: bool = Field(
        True, description="False keeps texts that were sent before out of /metrics."
    )

    @model_validator(mode="after")
    def _has_an_id_for_each(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.texts):
            raise ValueError("ids and texts must be equally long")
        if self.columns is not None and len(self.columns) != len(self.texts):
            raise ValueError("columns and texts must be equally long")
        return self

    def texts_with(self, names: Sequence[str]) -> Texts:
        """Return the texts with their cells. Raises KeyError for a column that one lacks."""
        rows = self.columns or [{}] * len(self.texts)
        return Texts.of(
            self.texts, [{name: as_feature(row[name]) for name in names} for row in rows]
        )


class Word(BaseModel):
    """A word that drove a label."""

    word: str = Field(description="The word, or a column and its cell.")
    weight: float = Field(description="How far the label's log odds fall without the word.")
    spans: list[tuple[int, int]] = Field(description="Where it stands, in Unicode code points.")


class Prediction(BaseModel):
    """One text's labels and scores."""

    id: str = Field(description="As it was sent, or else the text's number.")
    labels: list[str] = Field(description="The chosen labels, the surest first.")
    scores: dict[str, float] = Field(description="Of the chosen labels and the top 20.")
    review: bool = Field(False, description="Among the least sure. Only with threshold.review.")
    unfamiliar: bool = Field(
        False, description="So unlike the training texts that no label may fit. Only if true."
    )
    unused: dict[str, list[str]] = Field(
        {}, description="By column, the values that the model does not know. Only if there are any."
    )
    explanations: dict[str, list[Word]] = Field({}, description="Only on request.")


class Answer(BaseModel):
    """One prediction for each text, in the order of the query."""

    predictions: list[Prediction] = Field(description="One for each text, in order.")


class FeatureColumn(BaseModel):
    """A column that the model reads beside the text."""

    name: str = Field(description="Its key in a query's columns.")
    kind: Kind = Field(description="A category may also be a list of them.")
    example: str = Field(description="A cell that the model can use.")
    values: list[str] = Field(description="Its commonest categories.")


class Labels(BaseModel):
    """The labels that the model knows, and the least score at which each is chosen."""

    labels: list[str] = Field(description="All of the model's.")
    thresholds: list[float] = Field(description="In the same order. 2 means never.")
    chooses_one: bool = Field(description="Whether a text gets its best label and no other.")
    min_labels: int = Field(description="A text gets this many, even below their thresholds.")
    max_labels: int | None = Field(description="A text gets no more than this many.")
    feature_columns: list[str] = Field(description="A query must have these under `columns`.")
    columns: list[FeatureColumn] = Field(description="What each of those takes.")


class Health(BaseModel):
    """That the service is up, and which model it serves."""

    status: str = Field(description="It is always ok.")
    model: str = Field(description="The name of its folder.")
    model_sha256: str = Field(description="Of the model's files and the rule in use.")
    runtime: str = Field(description="What computes the scores.")


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: str = Field(description="The reason, and what to do.")
