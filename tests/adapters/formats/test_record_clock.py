"""The times of records."""

import math

from hypothesis import given, strategies as st

from tauwatch.adapters.formats import ReadSettings
from tauwatch.adapters.formats.records.clock import Clock

NOW = 1_700_000_000
COUNTS = [NOW, NOW + 0.5, NOW * 1000, NOW * 10**9 + 1, 150 * 10**9, 202403201504, 20240320150405]


@given(st.lists(st.sampled_from([*COUNTS, 5, True, None, math.nan, 10**400]), max_size=4))
def test_a_list_of_times_reads_as_each_of_them_does(values):
    clock = Clock(ReadSettings())
    singly = [clock.seconds(value) for value in values]
    assert clock.each(values) == (singly if singly and None not in singly else None)
