"""Counts what was skipped, keeping one example for each reason."""

from tauwatch.core.samples import Reject

_LONGEST_QUOTE = 60


def quoted(text: str) -> str:
    """A file's text, made short and safe for a message."""
    return repr(text[:_LONGEST_QUOTE] + "…" * (len(text) > _LONGEST_QUOTE))


class Rejects:
    def __init__(self) -> None:
        self._found: dict[str, tuple[int, str, int]] = {}

    def add(self, reason: str, line: int, why: str, count: int = 1) -> None:
        first_line, first_why, before = self._found.get(reason, (line, why, 0))
        if line < first_line:
            first_line, first_why = line, why
        self._found[reason] = first_line, first_why, before + count

    def take(self) -> list[Reject]:
        found, self._found = self._found, {}
        return [
            Reject(reason, f"line {line}: {why}", count)
            for reason, (line, why, count) in found.items()
        ]
