from threading import Event, Thread

import pytest
from typer.testing import CliRunner

from broker import Broker
from support import free_port, tauwatch
from tailing import START, table
from tauwatch.monitor.commands.check import app


def check(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def configured(folder, *lines):
    (folder / "a.csv").write_text(f"time,x,flag\n{START},1,0\n{START + 1},2,0\n")
    config = folder / "tauwatch.toml"
    config.write_text("\n".join(['state = "state"', "[[file]]", 'path = "a.csv"', *lines]))
    return config


def test_shows_format_feeds_units_cadence_values_and_rejects(tmp_path):
    head = '"TOA5","s","CR1000","1","OS","p","1","t"\n"TIMESTAMP","RECORD","co2"\n'
    head += '"TS","RN","ppm"\n"","","Smp"\n'
    cells = ["400.5", "401", '"NAN"', "402", "403,7", "404"]
    lines = [f'"2026-01-01 00:{2 * n:02}:00",{n},{cell}\n' for n, cell in enumerate(cells)]
    (tmp_path / "tower.dat").write_text(head + "".join(lines))
    code, output = check("--file", tmp_path / "tower.dat")
    assert "tower: campbell-toa5, 1 feed" in output
    assert "tower/co2 ppm 2 min 4 1 2026-01-01 00:00:00 400.5 401 402" in output
    assert "rejected: 1 × cell_count" in output
    assert "line 9" in output
    assert code == 0


def test_cadence_of_rows_that_share_coarse_stamps(tmp_path):
    rows = "".join(f"{START + n // 10},{n}\n" for n in range(100))
    (tmp_path / "a.csv").write_text("time,x\n" + rows)
    assert "a/x 0.1 s 100" in check("--file", tmp_path / "a.csv")[1]


def test_shows_every_instrument_without_waiting_and_stores_nothing(tmp_path):
    config = configured(tmp_path, "[[file]]", 'path = "site/*.csv"')
    (tmp_path / "site").mkdir()
    for name, start, add in (("one", 0, 0), ("two", 5, 0), ("other", 2, 100)):
        (tmp_path / "site" / f"{name}.csv").write_text(table(start, start + 5, add))
    before = set(tmp_path.rglob("*"))
    code, output = check(config)
    assert "site/x 1 s 10 0" in output
    assert "site/other/x 1 s 5 0" in output
    assert (code, set(tmp_path.rglob("*"))) == (0, before)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("where = { flga = 0 }", "did you mean 'flag'"),
        ("where = { flag = 1 }", "no feed is left"),
        ("valid = { X = [0, 1] }", "valid: 'X' matches no column"),
        ('rename = { x = "flag" }', "name_clash"),
        ('[[file]]\npath = "nowhere/*.csv"', "no file matches"),
    ],
)
def test_fails_when_something_needs_fixing(tmp_path, line, problem):
    code, output = check(configured(tmp_path, line))
    assert problem in output
    assert code == 1


def test_fails_when_most_rows_are_rejected(tmp_path):
    (tmp_path / "a.csv").write_text(table(0, 2) + f"{START + 5},1,2,3\n" * 5 + f"{START + 6},1\n")
    code, output = check("--file", tmp_path / "a.csv")
    assert (code, "more is rejected than is read" in output) == (1, True)


def test_bad_setting_is_refused_by_name(tmp_path):
    result = tauwatch("check", configured(tmp_path, 'exlude = "x"'))
    assert (result.returncode, result.stdout) == (2, "")
    assert "exlude" in result.stderr
    assert "Traceback" not in result.stderr


def test_users_text_stays_text(tmp_path):
    path = tmp_path / "[red]\x1b[2J.csv"
    path.write_text(
        f"time,[bold]x[/],:smile:\n{START},1,2\n{START + 1},[/x],2,3\n{START + 2},1,2\n"
    )
    output = check("--file", path)[1]
    assert all(text in output for text in ("[bold]x[/]", ":smile:", "[/x]", "[red]\\x1b[2J.csv"))
    assert "\x1b" not in output


def test_previews_a_broker(tmp_path):
    done = Event()

    def publish():
        while not done.wait(0.05):
            broker.publish("lab/gas", b'{"co2": 412.5}')

    with Broker(tmp_path) as broker:
        thread = Thread(target=publish)
        thread.start()
        try:
            for seconds in (1, 5, 25):
                code, output = check("--mqtt", broker.url("lab/#"), "--seconds", seconds)
                if "412.5" in output:
                    break
        finally:
            done.set()
            thread.join()
    assert "lab/gas/co2 no times" in output
    assert code == 0


def test_fails_when_no_broker_listens():
    code, output = check("--mqtt", f"mqtt://127.0.0.1:{free_port()}/#", "--seconds", 0.3)
    assert (code, "problem:" in output) == (1, True)


def test_tells_of_a_feeds_table_that_matches_nothing(tmp_path):
    tables = [f'[[feeds]]\nmatch = "{match}"' for match in ("a/X", "a/x", "a/x:average10")]
    output = check(configured(tmp_path, *tables, '[[derived]]\nmatch = "a/x"\nsize = 10'))[1]
    assert output.count("matches none") == output.count("table for 'a/X' matches none") == 1


def test_a_file_of_data_is_not_taken_for_settings(tmp_path):
    assert "give a file of data with --file" in tauwatch("check", tmp_path / "a.csv").stderr


@pytest.mark.parametrize(("match", "noted"), [("a/x", False), ("x", True)])
def test_tells_of_a_derived_table_that_would_make_nothing(tmp_path, match, noted):
    config = configured(tmp_path, "[[derived]]", f'match = "{match}"', "size = 2")
    assert (f"[[derived]] table for '{match}' matches none" in check(config)[1]) == noted
