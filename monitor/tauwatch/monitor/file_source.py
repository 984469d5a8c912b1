"""A file, folder or glob as a source of samples."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import msgspec

from tauwatch.adapters.formats import Profile, Reader, ReadSettings
from tauwatch.adapters.tail import short_name
from tauwatch.core.errors import UserError
from tauwatch.monitor.following.tailer import Tailer
from tauwatch.monitor.names import safe_name
from tauwatch.monitor.preview import Preview
from tauwatch.monitor.selection import Selection, SelectionSettings
from tauwatch.monitor.source import Delivery, SourceHealth

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
DAY = 86400.0
REFUSALS = ("file_refused", "file_unreadable")
PREVIEW_VALUES = 1000  # of each feed

# msgspec cannot inherit fields from two structs, and the table in the settings file is flat.
if TYPE_CHECKING:

    class _Keys(SelectionSettings, ReadSettings, frozen=True): ...

else:
    _Keys = msgspec.defstruct(
        "_Keys",
        [(each.name, each.type, each.default) for each in msgspec.structs.fields(ReadSettings)],
        bases=(SelectionSettings,),
        kw_only=True,
    )


class FileSourceSettings(_Keys, frozen=True, forbid_unknown_fields=True, kw_only=True):
    path: str
    name: str | None = None

    def __post_init__(self) -> None:
        SelectionSettings.__post_init__(self)
        if not self.path or "\0" in self.path:
            raise UserError(f"path must be a file, a folder or a glob, not {self.path!r}")
        if self.name is not None and not (self.name.strip() and self.name == safe_name(self.name)):
            raise UserError(f"name must be a short, printable word, not {self.name!r}")
        self.reading()

    def reading(self) -> ReadSettings:
        return ReadSettings(**{key: getattr(self, key) for key in ReadSettings.__struct_fields__})


class FileSource:
    def __init__(self, settings: FileSourceSettings, profiles: Sequence[Profile] = ()) -> None:
        self._settings = settings
        self._profiles = profiles
        self._pattern = Path(settings.path).expanduser().absolute()
        self.name = settings.name or safe_name(short_name(self._pattern))
        self._health = SourceHealth(False, "starting")

    def run(
        self, positions: Mapping[str, bytes], deliver: Callable[[Delivery], None], stop: Event
    ) -> None:
        tailer = self.tailer(positions, stop)
        with closing(tailer.follower):
            while not stop.is_set():
                delivery = tailer.step()
                self._health = self._judge(tailer)
                if delivery.series or delivery.positions or delivery.rejects:
                    deliver(delivery)
                if not delivery.backlog:
                    stop.wait(POLL_SECONDS)

    def health(self) -> SourceHealth:
        return self._health

    def tailer(
        self,
        positions: Mapping[str, bytes],
        stop: Event,
        clock: Callable[[], float] = time.time,
    ) -> Tailer:
        """What `run` drives, for a caller that keeps its own time."""
        selection = Selection(self._settings)
        reader = partial(Reader, self._settings.reading(), self._profiles, selection.text_columns)
        return Tailer(self.name, self._pattern, positions, reader, selection, stop, clock)

    def preview(self, seconds: float) -> Preview:
        return Preview()

    def _judge(self, tailer: Tailer) -> SourceHealth:
        return SourceHealth(True, "")
