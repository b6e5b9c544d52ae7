"""The bodies of the service's requests and responses. Docstrings show in its OpenAPI schema."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Query(BaseModel):
    """Texts to label, and how to choose their labels."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    texts: list[str] = Field(examples=[["My invoice is wrong"]])
    ids: list[str] | None = Field(None, description="One for each text; by default 1, 2, 3, …")
    top_k: int | None = Field(None, ge=1, description="Choose this many labels.")
    threshold: float | None = Field(None, ge=0, le=1, description="The least score to choose.")
    explain: bool = Field(False, description="Add the words that drove each label. Slow.")

    @model_validator(mode="after")
    def _has_an_id_for_each(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.texts):
            raise ValueError("ids and texts must be equally long")
        return self


class Word(BaseModel):
    """A word that drove a label."""

    word: str
    weight: float = Field(description="How far the label's log odds fall without the word.")
    spans: list[tuple[int, int]] = Field(description="Where it stands, in Unicode code points.")


class Prediction(BaseModel):
    """One text's labels and scores."""

    id: str
    labels: list[str] = Field(description="The chosen labels, the surest first.")
    scores: dict[str, float] = Field(description="Of the chosen labels and the top 20.")
    review: bool = Field(False, description="Among the least sure. Only with threshold.review.")
    explanations: dict[str, list[Word]] = Field({}, description="Only on request.")


class Answer(BaseModel):
    """One prediction for each text, in the order of the query."""

    predictions: list[Prediction]


class Labels(BaseModel):
    """The labels that the model knows, and the least score at which each is chosen."""

    labels: list[str]
    thresholds: list[float] = Field(description="In the same order. 2 means never.")
    chooses_one: bool = Field(description="Whether a text gets its best label and no other.")
    min_labels: int = Field(description="A text gets this many, even below their thresholds.")
    max_labels: int | None = Field(description="A text gets no more than this many.")


class Health(BaseModel):
    """That the service is up, and which model it serves."""

    status: str
    model: str
    model_sha256: str = Field(description="Of the model's files and the rule in use.")
    runtime: str


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: str
