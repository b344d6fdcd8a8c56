import pytest

from rtbe.sources.trees import rows


@pytest.fixture
def hasty(monkeypatch):
    """For tests in which the made rows need not be good."""
    monkeypatch.setattr(rows, "N_ROWS", 10)  # too few for a trial
    monkeypatch.setattr(rows, "SWEEPS", 1)
