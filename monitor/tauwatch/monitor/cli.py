"""The `tauwatch` command."""

import importlib
import importlib.util
import sys

import typer

from tauwatch.core.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for name in ("demo", "run", "check", "analyze", "alerts", "simulate", "backup"):
    module = f"tauwatch.monitor.commands.{name}"
    if importlib.util.find_spec(module):
        app.add_typer(importlib.import_module(module).app)


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"tauwatch: {error}", file=sys.stderr)
        sys.exit(2)
