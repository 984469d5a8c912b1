"""What the readers' choices come to in the commands."""

import json

from support import tauwatch


def analysed(*arguments):
    done = tauwatch("analyze", "--json", *arguments)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_joined_files_settle_the_order_of_each_other_s_dates(tmp_path):
    paths = [tmp_path / f"{day}.csv" for day in (2, 13, 1)]
    for path in paths:
        path.write_text(f"time,x\n{path.stem}/04/2024 10:00,{path.stem}\n")
    (feed,) = analysed("--join", *paths)
    assert (feed["start"], feed["samples"]) == ("2024-04-01T10:00:00Z", 3)


def test_a_field_that_is_only_ever_null_is_no_feed(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text('{"x": 1, "error": null}\n' * 3)
    assert [feed["feed"] for feed in analysed(path)] == ["log/x"]
