"""What a run tells whoever watches it."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Epoch:
    """One pass over the training photos, and how the network then did on one crop of each validation photo."""

    stage: str
    number: int  # from 1
    loss: float
    age_error_years: float
    gender_accuracy: float | None


class Watcher(Protocol):
    def advanced(self, work: str, done: int, total: int) -> None:
        """Called often."""

    def finished(self, epoch: Epoch) -> None:
        """The run can be resumed from here."""

    def noticed(self, notice: str) -> None:
        """Something that the user should know, such as a photo left out."""
