"""A logger's rows reach Prometheus by file and by broker, as the naive twins' values."""

import csv
import datetime
import itertools
import json

import numpy as np
import pytest

import naive
from broker import Broker
from prometheus import Prometheus
from running import Running
from support import shared, tauwatch

HEADER_LINES, WINDOW, APEN_WINDOW = 4, 5000, 1000


def tower_files():
    return [shared(f"formats/campbell-20hz-{time}.dat").read_bytes() for time in (1245, 1300)]


def generated_files():
    """Two successive TOA5 files at 20 Hz: a smooth signal, noise, and one with many ties."""
    rng, count = np.random.default_rng(0), 12_000
    smooth = np.convolve(rng.normal(size=count), np.hanning(30), "same").round(4)
    noise, coarse = rng.normal(size=count).round(4), (smooth + rng.normal(size=count)).round()
    start, step = datetime.datetime(2026, 3, 1, 12), datetime.timedelta(seconds=0.05)
    rows = [
        f'"{start + n * step}",{n},{smooth[n]},{noise[n]},{coarse[n]}\r\n' for n in range(count)
    ]
    header = (
        '"TOA5","mast","CR1000","1","CR1000.Std","CPU:flux.CR1","1","fast"\r\n'
        '"TIMESTAMP","RECORD","smooth","noise","coarse"\r\n'
        '"TS","RN","m/s","m/s","C"\r\n"","","Smp","Smp","Smp"\r\n'
    )
    return [(header + "".join(half)).encode() for half in (rows[:7000], rows[7000:])]


def table(content):
    """Each row's time and its values by column, read without the product."""
    lines = list(csv.reader(content.decode().splitlines()))
    names = lines[1][2:]
    return [
        (row[0], dict(zip(names, map(float, row[2:]), strict=True))) for row in lines[HEADER_LINES:]
    ]


def append_in_pieces(daemon, path, content, feed, before):
    """Cut within the header and within rows, and let the daemon read each piece."""
    cuts = [0, 30, *range(1001, len(content), len(content) // 5), len(content)]
    for start, stop in itertools.pairwise(cuts):
        with path.open("ab") as file:
            file.write(content[start:stop])
        if (rows := content.count(b"\n", 0, stop) - HEADER_LINES) > 0:
            daemon.wait_for_samples(feed, before + rows)


def naive_gauges(x):
    traces = naive.entropy_traces(x[-(2 * WINDOW - 1) :], 4, WINDOW, range(1, 7))
    pe = {str(tau): value for tau, value in enumerate(traces[-1], 1)}
    return pe, naive.reversal(traces).mean(), naive.approximate_entropy(x[-APEN_WINDOW:])


@pytest.mark.parametrize("files", [tower_files, generated_files])
def test_the_gauges_equal_the_naive_twins(files, tmp_path):
    contents, rows = files(), []
    with (
        Broker(tmp_path) as broker,
        Running(
            tmp_path,
            *("--mqtt", broker.url("mqtt")),
            settings=f'file = [{{ path = "{tmp_path}/*.dat", name = "file" }}]',
        ) as daemon,
        Prometheus(tmp_path, daemon) as prometheus,
    ):
        for number, content in enumerate(contents):
            new = table(content)
            first_feed = f"file/{next(iter(new[0][1]))}"
            append_in_pieces(daemon, tmp_path / f"{number}.dat", content, first_feed, len(rows))
            broker.publish("mqtt", *(json.dumps({"time": time, **row}) for time, row in new))
            rows += new

        pe, rbar, apen = {}, {}, {}
        for name in rows[0][1]:
            gauges = naive_gauges([row[name] for _, row in rows])
            for feed in (f"file/{name}", f"mqtt/{name}"):
                pe[feed], rbar[feed], apen[feed] = gauges

        def agree(label, expression, expected):
            return prometheus.by(label, expression) == pytest.approx(expected, abs=1e-9)

        counts = dict.fromkeys(pe, len(rows))
        daemon.wait_for(lambda: prometheus.by("feed", "tauwatch_samples_total") == counts)
        daemon.wait_for(lambda: agree("feed", "tauwatch_approximate_entropy", apen))  # it may trail
        prometheus.pin()
        assert agree("feed", "tauwatch_rbar", rbar)
        for feed, expected in pe.items():
            assert agree("tau", f'tauwatch_permutation_entropy{{feed="{feed}"}}', expected)


def test_a_planted_mixing_onset_is_stored_and_listed(tmp_path):
    path, onset, samples = tmp_path / "lab.csv", 20_000, 40_000
    with Running(tmp_path, "--file", path) as daemon:
        done = tauwatch("simulate", "--out", path, "--samples", samples, "--mix-at", onset)
        assert done.returncode == 0, done.stderr
        daemon.wait_for_samples("lab/value", samples)
        daemon.wait_for(lambda: daemon.value("alert_active", kind="mixing_onset"))
    (alert,) = (alert for alert in daemon.alerts() if alert["kind"] == "mixing_onset")
    assert (alert["feed"], alert["open"]) == ("lab/value", True)
    assert onset < alert["sample"] <= onset + 2 * WINDOW
    assert abs(alert["onset_sample"] - onset) <= WINDOW
    listed = tauwatch("alerts", "--state", daemon.state).stdout
    assert all(word in listed for word in (alert["id"], "mixing_onset", "lab/value"))
