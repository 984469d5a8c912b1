"""Why a command does not write a file: none is replaced unasked, and writing can fail."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tauwatch.core.errors import UserError


def refusal(path: Path, flag: str = "--overwrite") -> UserError:
    return UserError(f"{path} exists; name another, or give {flag} to replace it")


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
