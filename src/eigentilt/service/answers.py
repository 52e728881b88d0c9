"""What clients are told. A fact of a verdict reaches them only if it is a field here."""

from typing import Literal

from pydantic import BaseModel, Field


class Answer(BaseModel):
    verdict: Literal["passed", "flagged"]
    flagged: bool
    label: int = Field(description="The model's class for the very pixels that were screened.")
    label_name: str | None
    probability: float = Field(description="The model's probability for that class.")
    suggested_label: int | None = Field(description="If flagged, the class that the probes point to.")
    suggested_label_name: str | None


class ScoredAnswer(Answer):
    score: float = Field(description="Higher is more suspicious.")
    p_value: float


class Refusal(BaseModel):
    verdict: Literal["error"] = "error"
    error: str = Field(description="The cause.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    queued: int = Field(description="Requests under way, from the start of their upload to their answer.")
    queue_size: int
