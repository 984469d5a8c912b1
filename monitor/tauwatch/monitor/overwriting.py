"""No command replaces a file unasked."""

from pathlib import Path

from tauwatch.core.errors import UserError


def refusal(path: Path, flag: str = "--overwrite") -> UserError:
    return UserError(f"{path} exists; name another, or give {flag} to replace it")
