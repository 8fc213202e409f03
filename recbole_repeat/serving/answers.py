"""What a recommender gives back. Python, the command line and HTTP use the same names."""

from typing import NotRequired

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12


class Recommendation(TypedDict):
    """An item, its score, and whether the session has clicked it already."""

    item: str
    score: float
    repeat: bool


class Answer(TypedDict):
    """The best items, best first, and the session's ids that were skipped as unknown.

    If no id was known, `popular` is true and the scores are counts of training clicks.
    """

    recommendations: list[Recommendation]
    unknown: list[str]
    popular: bool
    repeat_probability: NotRequired[float]
    pattern: NotRequired[str]


class Recommendations(list[Recommendation]):
    """The best items, best first. The rest of an `Answer` stands in its attributes."""

    unknown: list[str]
    popular: bool
    repeat_probability: float | None = None
    pattern: str | None = None

    def as_answer(self) -> Answer:
        answer = Answer(recommendations=list(self), unknown=self.unknown, popular=self.popular)
        if self.repeat_probability is not None and self.pattern is not None:
            answer["repeat_probability"], answer["pattern"] = self.repeat_probability, self.pattern
        return answer
