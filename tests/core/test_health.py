import numpy as np
import pytest

from series import make
from tauwatch.core import Feed, Kind, Phase, State


def run(*parts):
    feed = Feed()
    values = np.concatenate(parts)
    events = feed.push(np.arange(len(values), dtype=float), values)
    return feed.status(), [e for e in events if e.kind in (Kind.STUCK, Kind.MISSING)]


def starts(events):
    return [event.kind for event in events if event.phase is Phase.START]


def live(size=2000, seed=0):
    return make("noise", size, seed)


def test_a_frozen_sensor_is_stuck_until_it_moves():
    status, [start] = run(live(), np.full(300, 4.5))
    assert (status.state, start.kind, start.sample) == (State.STUCK, Kind.STUCK, 2100)
    assert (start.onset_sample, start.onset_time, start.evidence["value"]) == (2000, 2000, 4.5)
    assert start.excerpt.values[2000 - start.excerpt.first_sample :] == [4.5] * 100
    status, [_, end] = run(live(), np.full(300, 4.5), live(1))
    assert (status.state, end.phase, end.sample) == (State.WARMING, Phase.END, 2301)


def test_a_long_freeze_is_not_learnt_as_normal():
    _, events = run(live(), np.full(50_000, 4.5), live(), np.full(100, 1.5))
    assert starts(events) == [Kind.STUCK] * 2


@pytest.mark.parametrize(("value", "state"), [(0.0, State.STUCK), (np.nan, State.MISSING)])
def test_a_column_that_never_varied_shows_its_state_but_raises_nothing(value, state):
    status, events = run(np.full(30_000, value))
    assert (status.state, status.varied, events) == (state, False, [])


def test_a_status_flag_that_blips_raises_nothing():
    flag = np.zeros(200_000)
    flag[np.random.default_rng(0).integers(0, len(flag), 60)] = 1
    assert run(flag)[1] == []


def test_a_slow_coarse_sensor_is_not_stuck_until_it_is():
    minutes = np.arange(20_000)
    room = (2 * np.sin(minutes * 2 * np.pi / 1440) + 0.01 * live(20_000)).round(1)
    assert run(room)[1] == []
    assert starts(run(room, np.full(2000, 0.3))[1]) == [Kind.STUCK]


def test_a_nightly_rest_becomes_a_habit_but_a_dead_sensor_still_alerts():
    days = [np.r_[1 + np.abs(live(700, day)), np.zeros(740)] for day in range(10)]
    status, events = run(*days)
    assert (status.state, starts(events)) == (State.STUCK, [Kind.STUCK] * 3)
    assert len(starts(run(*days, np.zeros(1000))[1])) == 4


def test_missing_starts_and_ends():
    status, [start] = run(live(12_000), np.full(100, np.nan))
    assert (status.state, start.kind, start.onset_sample) == (State.MISSING, Kind.MISSING, 12_000)
    status, [_, end] = run(live(12_000), np.full(6000, np.nan), live(200))
    assert (end.phase, end.evidence["missing_samples"]) == (Phase.END, 6000)
    assert (status.state, status.pe, status.missing_share) == (State.UNRESOLVED, (None,) * 6, 0.96)


@pytest.mark.parametrize(("share", "alerts"), [(0.16, []), (0.3, []), (0.6, [Kind.MISSING])])
def test_values_missing_at_random(share, alerts):
    assert starts(run(make("noise", 100_000, 0, missing=share))[1]) == alerts


def test_regular_calibration_gaps_become_a_habit_but_an_outage_still_alerts():
    hours = [np.r_[live(3300, hour), np.full(300, np.nan)] for hour in range(10)]
    assert starts(run(*hours)[1]) == [Kind.MISSING] * 3
    assert len(starts(run(*hours, np.full(1000, np.nan))[1])) == 4
