"""Settings together with what only a sample's data can tell about its scores."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from rocaudit.config.settings import Settings


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings(Settings):
    """The `settings` of an open `Dataset`, and of the result that is computed from it."""

    graded_scores: tuple[str, ...] = ()  # scores whose values are grades, though no option says so

    def is_on_scale(self, score: str) -> bool:
        return score in self.graded_scores or super().is_on_scale(score)


def mark_graded_scores(settings: Settings, scores: Iterable[str]) -> ResolvedSettings:
    """Return `settings` with `scores` added to the scores whose values are grades."""
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values["graded_scores"] = (*values.get("graded_scores", ()), *scores)
    return ResolvedSettings(**values)
