from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tauwatch import core
from tauwatch.core.river import EntropyFeatures, InstrumentChange

X = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize(
    "times",
    [
        [datetime(2020, 1, 1, 0, 0, 1), datetime(2020, 1, 1, 0, 0, 2)],
        pd.date_range("2020-01-01 00:00:01", periods=2, freq="s"),
        pd.date_range("2020-01-01 01:00:01", periods=2, freq="s", tz="Europe/Oslo"),
        pd.Series([pd.NaT, pd.Timestamp("2020-01-01 01:00:02+01:00")]),
    ],
)
def test_a_feed_takes_any_datetimes(times):
    feed = core.Feed()
    feed.push(times, [1, 2])
    assert feed.status().last_time == 1_577_836_802


def test_pandas_own_missing_value_is_missing():
    assert core.resample(pd.Series([1, pd.NA, 3, 5]), 2).tolist() == [1, 4]


def test_a_table_of_one_column_is_one_series():
    assert core.learn_pattern(pd.DataFrame({"co2": X})) == core.learn_pattern(X)


def test_river_features_join_no_samples_across_what_is_no_number():
    plain, odd = EntropyFeatures(window=500), EntropyFeatures(window=500)
    for i, value in enumerate(X):
        plain.learn_one({"a": value if i % 20 != 9 else None})
        odd.learn_one({"a": Decimal(value) if i % 20 != 9 else [pd.NA, "n/a"][i % 40 == 9]})
    assert odd.transform_one({"a": 0}) == plain.transform_one({"a": 0}) != {}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: core.missing_patterns([1, None] * 50), "no pattern in it is whole"),
        (lambda: core.multiscale(X, measure="sample"), "must be a function"),
        (lambda: core.Pattern(None), "list of numbers"),
        (lambda: core.Pattern("up"), "list of numbers"),
        (lambda: core.Pattern((1, 2), name=3), "name must be"),
        (lambda: core.FeedSettings(patterns=core.Pattern((1, 2))), "must be a list"),
        (lambda: core.pattern_distance(X, core.learn_pattern(X)), "the `.pattern` of"),
        (lambda: core.learn_pattern(pd.DataFrame(X.reshape(-1, 5))), "several columns"),
        (lambda: InstrumentChange().update({"a": 1}), "one number"),
    ],
)
def test_a_bad_argument_is_named(call, words):
    with pytest.raises(core.UserError, match=words):
        call()
