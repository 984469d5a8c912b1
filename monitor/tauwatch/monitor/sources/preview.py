"""A look at what a source gives, which stores nothing."""

from dataclasses import dataclass, field
from typing import Protocol

from tauwatch.core.samples import Reject, Series


@dataclass(slots=True)
class Preview:
    format: str = ""
    series: list[Series] = field(default_factory=list)  # a feed may have several, in order
    rejects: list[Reject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth knowing, but nothing is wrong
    problems: list[str] = field(default_factory=list)  # to be fixed: they fail `tauwatch check`


class Previewable(Protocol):
    def preview(self, seconds: float) -> Preview:
        """Takes about that long at most, and disturbs no running daemon."""
