"""A state of each version opens, whole."""

from pathlib import Path

import numpy as np
import pytest

import rtbe

from .logs import linear_model

FORMATS = Path(__file__).parents[1] / "core" / "formats"


def numbers(state):
    """Those between the two lines of the header and the checksum."""
    return state.split(b"\n", 2)[2][:-4]


def test_every_number_of_version_1_is_kept_and_the_stream_goes_on():
    stream = rtbe.load(FORMATS / "version-2-rtbe.rtbe").stream()
    stream.restore(FORMATS / "stream-1.state")
    assert numbers(stream.__reduce__()[2]).startswith(numbers((FORMATS / "stream-1.state").read_bytes()))
    assert stream.odd_times() == (0, 0, 0)


@pytest.mark.filterwarnings("error")
def test_version_2_knows_of_a_drift_a_wild_reading_and_a_wrong_time():
    """Of three sensors near 20 the first had drifted. The last row, the 2,000th, had -9999 in the second,
    nothing in the third, and a time far ahead. One time was missing earlier."""
    stream = linear_model([0, 1, 0]).stream()
    stream.restore(FORMATS / "stream-2.state")
    assert stream.predict_one([23, np.nan, np.nan], 2000) == pytest.approx(20, abs=0.5)
    assert stream.health() == {0: (0, False, True), 1: (1, False, False), 2: (2, False, False)}
    assert stream.odd_times() == (1, 0, 1)
