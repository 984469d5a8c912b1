"""Instrument files to rows: one table reader, and a short profile for each format."""

from tauwatch.adapters.formats.profiles import Profile
from tauwatch.adapters.formats.reader import Header, Reader, read_file
from tauwatch.adapters.formats.settings import ReadSettings

__all__ = ["Header", "Profile", "ReadSettings", "Reader", "read_file"]
