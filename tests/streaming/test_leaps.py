"""Wild readings just before an outage, and real events that look like them."""

import numpy as np
import pytest

from .logs import down, linear_model, rms, slow

AT = np.arange(4000)
ROWS = 20 + slow(4000, 2, keeps=0.99)


def error(rows, hidden, truth):
    """Of a stream whose model returns the first sensor."""
    return rms((linear_model([1, 0]).stream().predict(down(rows, hidden, 0)) - truth[:, 0])[hidden])


@pytest.mark.parametrize(("period", "length"), [(20, 5), (400, 100)])
@pytest.mark.parametrize(
    "gasp", [[-9999], [1e30], [0], [30], [-9999] * 3, [5000, -40, 700]], ids=lambda gasp: str(gasp)
)
def test_an_outage_goes_on_as_if_its_wild_last_readings_were_lost(gasp, period, length):
    starts = np.arange(400, 3900, period)[:, np.newaxis]
    hidden, last = (starts + np.arange(length)).ravel(), starts + np.arange(-len(gasp), 0)
    wild = ROWS.copy()
    wild[last, 0] = gasp
    assert error(wild, hidden, ROWS) < 1.05 * error(down(ROWS, last, 0), hidden, ROWS)
    assert error(wild, hidden, ROWS) < 1.3 * error(ROWS, hidden, ROWS) or len(gasp) > 1


def test_a_wild_value_that_is_sent_for_long_is_flagged_and_not_carried_on():
    rows, stream = ROWS.copy(), linear_model([1, 0]).stream()
    rows[3970:3990, 0] = -9999
    stream.predict(rows[:3990])
    assert stream.health()[0].disagrees
    assert stream.predict_one([np.nan, 20]) == pytest.approx(ROWS[3969, 0], abs=1)


def test_a_lamp_that_is_switched_just_before_an_outage_stays_switched():
    rows = ROWS.copy()
    rows[:, 0] = 400 * (AT // 50 % 2) + ROWS[:, 0]
    hidden = (AT > 1000) & (AT % 150 >= 1) & (AT % 150 <= 5)
    assert error(rows, hidden, rows) < 40  # a tenth of the switch


def test_the_end_of_a_shower_is_no_fault():
    """Hours of rain so far: it climbs far beyond its spread, and falls to nothing at once."""
    rows, stream = ROWS.copy(), linear_model([1, 0]).stream()
    rows[:, 0] = np.where(AT % 900 < 30, AT % 900, 0) + 0.01 * ROWS[:, 0]
    stream.predict(rows[:3660])
    assert not stream.health()[0].disagrees
    assert stream.predict_one([np.nan, 20]) < 3  # a tenth of the peak
