"""What a paper says, what we get, and whether they agree."""

from typing import NamedTuple

RELATIVE, ABSOLUTE = 0.1, 0.01


class Claim(NamedTuple):
    subject: str
    paper: str
    here: str
    holds: bool


def agrees(paper, here):
    return abs(here - paper) <= max(RELATIVE * abs(paper), ABSOLUTE)


def numbers(subject, paper, here):
    """Holds if each number agrees with the paper's."""
    holds = all(agrees(*pair) for pair in zip(paper, here, strict=True))
    return Claim(subject, listed(paper, "g"), listed(here, ".3f"), holds)


def listed(values, style=".2f"):
    return ", ".join(format(value, style) for value in values).replace("-", "−")


def table(claims_by_paper):
    """As Markdown, with columns that line up in a terminal too."""
    rows = [("Result", "Paper", "Here", "Reproduces")]
    for title, claims in claims_by_paper.items():
        rows.append((f"**{title}**", "", "", ""))
        rows += [(*claim[:3], "yes" if claim.holds else "**no**") for claim in claims]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    every = [claim for claims in claims_by_paper.values() for claim in claims]
    failed = [f"- {claim.subject}" for claim in every if not claim.holds]
    summary = f"{len(every) - len(failed)} of {len(every)} results reproduce."
    ending = [f"{summary} These do not:", "", *failed] if failed else [summary]
    return "\n".join([*lines, "", *ending, ""])
