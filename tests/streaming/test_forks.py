"""A fork's child goes on, whatever another thread was doing."""

import multiprocessing
import os
import threading
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.svm import SVC

import rtbe
from rtbe.risk import novelty

from .logs import fitted, plant, with_outages

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
X = plant(1500)[0]


def holds_in_a_child(check):
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not check()), daemon=True)
    child.start()
    child.join(30)
    child.kill()
    return child.exitcode == 0


@contextmanager
def paused(call, owner, name):
    """Another thread makes the call, and stands still in `owner.name`."""
    arrived, may_go_on, original = threading.Event(), threading.Event(), getattr(owner, name)
    thread = threading.Thread(target=call)

    def pause(*arguments, **options):
        if threading.current_thread() is thread:
            arrived.set()
            may_go_on.wait()
        return original(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, pause)
        thread.start()
        try:
            assert arrived.wait(30)
            yield
        finally:
            may_go_on.set()
            thread.join()


@pytest.mark.filterwarnings("ignore:A row's time")
def test_the_child_has_the_stream_as_it_was_before_another_threads_call():
    model, rows = rtbe.adapt(fitted()), with_outages(X)
    stream, twin = model.stream(), model.stream()
    stream.predict(rows[:300])
    expected = twin.predict(rows[:310])[300:]
    # The warning comes when all the rows have been taken in.
    with paused(lambda: stream.predict(rows[300:], times=np.zeros(1200)), warnings, "warn"):
        assert holds_in_a_child(lambda: np.allclose(stream.predict(rows[300:310]), expected))
    twin.predict(rows[310:])
    assert stream.predict(rows[100:110]) == pytest.approx(twin.predict(rows[100:110]))


def test_the_child_answers_while_another_thread_works_something_out_for_the_first_time():
    model, twin = (rtbe.adapt(fitted(SVC(), lambda y: y > 0)) for _ in range(2))
    expected = twin.novelty(X[:5])
    with paused(lambda: model.novelty(X[:5]), novelty, "Novelty"):
        assert holds_in_a_child(lambda: np.allclose(model.novelty(X[:5]), expected))
