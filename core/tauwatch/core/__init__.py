"""The maths and one feed's state: no I/O, clock or thread."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tauwatch.core.errors import UserError
    from tauwatch.core.feed import Feed
    from tauwatch.core.measures import (
        approximate_entropy,
        entropy_traces,
        mixing_scale,
        permutation_entropy,
        reversal,
    )
    from tauwatch.core.results import Event, Kind, Phase, State, Status
    from tauwatch.core.settings import FeedSettings

__all__ = [
    "Event",
    "Feed",
    "FeedSettings",
    "Kind",
    "Phase",
    "State",
    "Status",
    "UserError",
    "approximate_entropy",
    "entropy_traces",
    "mixing_scale",
    "permutation_entropy",
    "reversal",
]


def __getattr__(name: str) -> Any:
    """Import on first use: commands that compute nothing should not wait for Numba."""
    for module in ("errors", "results", "settings", "measures", "feed") if name in __all__ else ():
        found = vars(importlib.import_module(f"{__name__}.{module}"))
        if name in found:
            return globals().setdefault(name, found[name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
