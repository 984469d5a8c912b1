"""`tauwatch backup`: a copy of the database."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(help="A new file, or a folder for a dated one.")],
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The daemon's state folder.")
    ] = None,
) -> None:
    """Copy the database, also while the daemon runs.

    To restore it, put the copy in an empty state folder, under the name tauwatch.db.
    """
    from tauwatch.adapters.store import state_folder
    from tauwatch.adapters.store.backup import back_up

    print(back_up(state_folder(state), target))
