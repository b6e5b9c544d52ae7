"""What the service takes and gives."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Query(BaseModel):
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
    word: str
    weight: float = Field(description="How far the label's log odds fall without the word.")
    spans: list[tuple[int, int]] = Field(description="Where it stands, in Unicode code points.")


class Prediction(BaseModel):
    id: str
    labels: list[str] = Field(description="The chosen labels, the surest first.")
    scores: dict[str, float] = Field(description="Of the chosen labels and the top 20.")
    explanations: dict[str, list[Word]] = Field({}, description="Only on request.")


class Answer(BaseModel):
    predictions: list[Prediction]


class Labels(BaseModel):
    labels: list[str]
    thresholds: list[float] = Field(description="In the same order. 2 means never.")


class Health(BaseModel):
    status: str
    model: str
    model_sha256: str = Field(description="Of the model's files and the thresholds in use.")
    runtime: str


class Refusal(BaseModel):
    detail: str
