import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before NumPy is imported. The tests' matrices are small, and threads in each worker only get in the way.
for library in "OMP", "OPENBLAS":
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
# Many tests start a Python process, and each would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the tests of interruption would run for minutes.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Keep the garbage collector from walking through every imported library again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets beside the checkout; the test is skipped without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data")
    return folder
