import pytest

from rtbe.completion import mixture


@pytest.fixture
def many_components(monkeypatch):
    """So few rows often choose one component for each class, which would leave the others' code untried."""
    monkeypatch.setattr(mixture, "LOCALITIES", (0.7,))
