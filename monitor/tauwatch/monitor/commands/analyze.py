"""`tauwatch analyze`: files through the daemon's engine."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tauwatch.core.errors import UserError

app = typer.Typer()


def _reading(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Reading")


def _analysis(help: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Analysis")


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


@app.command()
def analyze(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Tables, or .npy arrays.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this column. May be repeated.")
    ] = None,
    join: Annotated[bool, typer.Option("--join", help="The files are one record.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a feed.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="OUT.html", help="Also write a report with plots.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="CONFIG.toml", help="Read and analyse by these settings.")
    ] = None,
    day_first: Annotated[bool, _reading("", "01/02 is 1 February.", "--day-first")] = False,
    month_first: Annotated[bool, _reading("", "01/02 is January 2.", "--month-first")] = False,
    timezone: Annotated[str | None, _reading("ZONE", "Of times that name none; else UTC.")] = None,
    format: Annotated[str | None, _reading("NAME", "The format, if it is not found.")] = None,
    delimiter: Annotated[str | None, _reading("MARK", "What separates the cells.")] = None,
    decimal: Annotated[str | None, _reading("MARK", "The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, _reading("NAME", "Such as cp1252 or utf-16-le.")] = None,
    time_column: Annotated[
        list[str] | None, _reading("NAME", "Holds the time, or a part of it; or 'none'.")
    ] = None,
    time_format: Annotated[str | None, _reading("PATTERN", "As for strptime.")] = None,
    window: Annotated[int | None, _analysis("Samples in a window; else 5000.")] = None,
    order: Annotated[int | None, _analysis("Values in a pattern; else 4.")] = None,
    tau_min: Annotated[int | None, _analysis("The smallest stride; else 1.")] = None,
    tau_max: Annotated[int | None, _analysis("The largest stride; else 6.")] = None,
    apen_m: Annotated[int | None, _analysis("ApEn's template length; else 2.")] = None,
    apen_r: Annotated[float | None, _analysis("ApEn's r in deviations; else 0.2.", "X")] = None,
    apen_window: Annotated[int | None, _analysis("Samples for ApEn; else 1000.")] = None,
    sensitivity: Annotated[str | None, _analysis("low, normal or high.", "LEVEL")] = None,
) -> None:
    """Replay files through the engine, and tell each feed's verdict, advice and alerts."""
    if day_first and month_first:
        raise UserError("give --day-first or --month-first, not both")
    if decimal not in (None, ".", ","):
        raise UserError(f'--decimal must be "." or ",", not {decimal!r}')
    reading = _given(
        day_first=day_first if day_first or month_first else None,
        timezone=timezone,
        format=format,
        delimiter="\t" if delimiter in ("\\t", "tab") else delimiter,
        decimal=decimal,
        encoding=encoding,
        time_column=(time_column[0] if len(time_column) == 1 else tuple(time_column))
        if time_column
        else None,
        time_format=time_format,
    )
    analysis = _given(
        window=window,
        order=order,
        tau_min=tau_min,
        tau_max=tau_max,
        apen_m=apen_m,
        apen_r=apen_r,
        apen_window=apen_window,
        sensitivity=sensitivity,
    )
    from tauwatch.monitor.replay.jobs import plan
    from tauwatch.monitor.replay.running import run

    jobs, drawn = plan(files, column or [], join, config, reading, analysis), None
    if report:
        from tauwatch.monitor.pages.report import Report

        drawn = Report(report, files)
    if not run(jobs, as_json, drawn):
        raise typer.Exit(2)
