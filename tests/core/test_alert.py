import json
import math

import pytest

from alerting import NOON, event
from tauwatch.core.alert import alert_id, fold_events, iso_time, typed_id
from tauwatch.core.results import Excerpt, Kind


def test_an_id_never_changes():
    assert alert_id("lab/co2", Kind.STUCK, 100, NOON) == "r9xkvqt7t9"


def test_each_part_of_an_alert_changes_its_id():
    ids = {
        alert_id(feed, kind, sample, time)
        for feed in ("a", "b", "1\na")
        for kind in Kind
        for sample in range(100)
        for time in (None, 0.0, NOON, NOON + 0.05)
    }
    assert len(ids) == 3 * len(Kind) * 100 * 4
    assert all(typed_id(f" {each.upper()} ") == each for each in ids)


def test_lookalike_letters_are_read_as_digits():
    assert typed_id("OIl7") == "0117"


@pytest.mark.parametrize(
    ("time", "text"),
    [
        (NOON, "2026-03-01T12:00:00Z"),
        (NOON + 0.05, "2026-03-01T12:00:00.050Z"),
        (-86400.0, "1969-12-31T00:00:00Z"),
        *((time, None) for time in (None, 1e18, math.inf, math.nan)),
    ],
)
def test_times(time, text):
    assert iso_time(time) == text


def test_events_fold_into_alerts():
    events = [
        event("stuck", "end", 50),
        event("mixing_onset", "start", 100, "Mixed."),
        event("instrument_change", "start", 150),
        event("mixing_onset", "update", 200, "Average 4.", evidence={"scale": 4}),
        event("mixing_onset", "end", 300, "Resolved."),
        event("mixing_onset", "update", 350, "Too late."),
        event("mixing_onset", "start", 400),
    ]
    first, change, second = fold_events("f", events, version="9")
    assert (first.sample, first.end_sample, first.end_message) == (100, 300, "Resolved.")
    assert (first.message, first.evidence, first.version) == ("Average 4.", {"scale": 4}, "9")
    assert (first.open, change.open, second.open) == (False, True, True)


def test_json():
    [alert] = fold_events("f", [event("stuck", "start", 60, excerpt=Excerpt(8, [1.5, None]))])
    brief = json.loads(json.dumps(alert.to_json(), allow_nan=False))
    assert (
        brief.items()
        >= {
            "id": alert.id,
            "feed": "f",
            "kind": "stuck",
            "time": "2026-03-01T12:01:00Z",
            "sample": 60,
            "onset_sample": 10,
            "end_time": None,
            "open": True,
        }.items()
    )
    excerpt = {"first_sample": 8, "values": [1.5, None]}
    assert "excerpt" not in brief
    assert alert.to_json(excerpt=True) == brief | {"excerpt": excerpt}
