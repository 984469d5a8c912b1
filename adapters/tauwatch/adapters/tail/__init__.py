"""Finding files and following their bytes. Nothing here knows a file format."""

from tauwatch.adapters.tail.content import Content
from tauwatch.adapters.tail.follower import Follower
from tauwatch.adapters.tail.kinship import (
    Kin,
    Name,
    hints_at_sequence,
    is_rotation,
    kinship,
    short_name,
)
from tauwatch.adapters.tail.trail import Trail
from tauwatch.adapters.tail.troubles import SETTLED_AFTER

__all__ = [
    "SETTLED_AFTER",
    "Content",
    "Follower",
    "Kin",
    "Name",
    "Trail",
    "hints_at_sequence",
    "is_rotation",
    "kinship",
    "short_name",
]
