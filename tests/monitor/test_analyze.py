import json

import numpy as np
import pytest

import naive
from series import make
from support import shared, tauwatch


def analysed(*arguments):
    done = tauwatch("analyze", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def table(path, columns, first=0):
    rows = zip(*columns.values(), strict=True)
    lines = (",".join(map(str, (1.8e9 + first + i, *row))) for i, row in enumerate(rows))
    path.write_text("\n".join([",".join(["time", *columns]), *lines]) + "\n")
    return path


def test_the_reference_values_of_simulated_systems(tmp_path):
    cases = {
        "lorenz": (["lorenz"], 0, None),
        "lorenz-6": (["lorenz", "--mix-at", 0, "--mix-width", 6], 1, 3),
        "lorenz-7": (["lorenz", "--mix-at", 0, "--mix-width", 7], 1, 4),
        "glass": (["mackey-glass"], 0, None),
        "glass-8": (["mackey-glass", "--mix-at", 0, "--mix-width", 8], 1, 4),
    }
    for name, (flags, _, _) in cases.items():
        done = tauwatch("simulate", *flags, "--samples", 500_000, "--out", tmp_path / f"{name}.npy")
        assert done.returncode == 0, done.stderr
    results = analysed(*(tmp_path / f"{name}.npy" for name in cases))
    assert results[0]["pe"][0] == pytest.approx(0.279, abs=5e-4)
    for result, (_, rbar, scale) in zip(results, cases.values(), strict=True):
        assert result["rbar"] == pytest.approx(rbar, abs=0.005)
        assert (result["verdict"], result["mixing_scale"]) == ("mixed" if rbar else "normal", scale)


def test_the_reference_values_of_real_records():
    cases = {
        "laser-ch4": (0.999, "mixed", range(37, 48)),
        "machine-temperature": (1.0, "mixed", [7]),
        "picarro-ch4-1min": (0.95, "unresolved", [5]),
        "sonic-u": (0.06, "normal", [None]),
        "tower-co2": (0.0, "normal", [None]),
        "laser-nh3": (0.51, "unresolved", [None]),
    }
    results = analysed(*(shared(f"records/{name}.npy") for name in cases))
    for result, (rbar, verdict, scales) in zip(results, cases.values(), strict=True):
        assert result["rbar"] == pytest.approx(rbar, abs=0.005)
        assert result["verdict"] == verdict
        assert result["mixing_scale"] in scales


def test_figures_equal_the_naive_twins(tmp_path):
    x = make("walk", 1400, 0)
    x[[5, 700]] = np.nan
    [result] = analysed(table(tmp_path / "site.csv", {"co2": x}), "--window", 500)
    traces = naive.entropy_traces(x, window=500)
    assert (result["feed"], result["samples"], result["missing"]) == ("site/co2", 1398, 2)
    assert result["start"] == "2027-01-15T08:00:00Z"
    assert result["mean"] == pytest.approx(np.nanmean(x), rel=1e-13)
    assert result["pe"] == pytest.approx(traces.mean(axis=0))
    assert result["last"]["pe"] == pytest.approx(traces[-1])
    assert result["rbar"] == pytest.approx(naive.reversal(traces).mean())
    assert result["apen"] == pytest.approx(naive.approximate_entropy(x[-1000:]))


def test_what_a_short_file_cannot_give_is_null(tmp_path):
    [result] = analysed(table(tmp_path / "a.csv", {"v": [1e308, 1.5e308]}))
    assert [result[key] for key in ("pe", "rbar", "apen", "mixing_scale")] == [None] * 4
    assert (result["verdict"], result["alerts"], result["mean"]) == ("warming", [], 1.25e308)


def test_joined_files_are_one_record_in_time_order(tmp_path):
    x = make("wave", 1500, 0)
    early, late = table(tmp_path / "b.csv", {"v": x[:700]}), tmp_path / "a.csv"
    table(late, {"v": x[700:]}, first=700)
    assert [each["samples"] for each in analysed(late, early)] == [800, 700]
    [joined] = analysed(late, early, "--join", "--window", 500)
    [whole] = analysed(table(tmp_path / "whole.csv", {"v": x}), "--window", 500)
    assert (joined["pe"], joined["breaks"]) == (whole["pe"], 0)


def test_a_bad_file_is_named_and_the_others_go_on(tmp_path):
    good = table(tmp_path / "good.csv", {"v": [1, 2, 3]})
    (tmp_path / "empty.csv").touch()
    done = tauwatch("analyze", "--json", tmp_path / "absent.csv", tmp_path / "empty.csv", good)
    assert (done.returncode, json.loads(done.stdout)["samples"]) == (2, 3)
    assert "absent.csv: the file cannot be read" in done.stderr
    assert "empty.csv: the file is empty" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--column", "CO2"], "did you mean 'co2'?"),
        (["--column", "time"], "is no feed"),
        (["--window", 5], "window must be"),
        (["--day-first", "--month-first"], "not both"),
    ],
)
def test_bad_flags_are_named(tmp_path, flags, words):
    done = tauwatch("analyze", table(tmp_path / "a.csv", {"co2": [1, 2]}), *flags)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_settings_file_reads_as_the_daemon_would(tmp_path):
    data = table(tmp_path / "a.csv", {"v": [1, -1, 3], "w": [1, 2, 3]})
    config = tmp_path / "tauwatch.toml"
    config.write_text(
        '[[file]]\npath = "*.csv"\nname = "lab"\ninclude = "v"\nfill = -1\n'
        '[[feeds]]\nmatch = "lab/*"\ntau_max = 3\n'
    )
    [result] = analysed(data, "--config", config)
    assert (result["feed"], result["mean"], result["taus"]) == ("lab/v", 2, [1, 2, 3])


def test_the_table_gives_advice_and_keeps_names_as_text(tmp_path):
    done = tauwatch("simulate", "--samples", 30_000, "--mix-at", 15_000, "--interval", 900)
    path = tmp_path / "a.csv"
    path.write_text(done.stdout.replace("value", "[bold]x[/bold]", 1))
    words = " ".join(tauwatch("analyze", path).stdout.split())
    assert "[bold]x[/bold] mixed 30,000" in words
    assert "samples: report " in words
    assert "mixing_onset From sample 15,000" in words
