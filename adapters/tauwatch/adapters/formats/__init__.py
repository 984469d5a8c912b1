"""Instrument files to rows: one table reader, and a short profile for each format."""

from tauwatch.adapters.formats.conventions import DateOrders
from tauwatch.adapters.formats.files import read_file
from tauwatch.adapters.formats.layout import Header
from tauwatch.adapters.formats.profiles import Profile
from tauwatch.adapters.formats.reader import Reader
from tauwatch.adapters.formats.settings import ReadSettings

__all__ = ["DateOrders", "Header", "Profile", "ReadSettings", "Reader", "read_file"]
