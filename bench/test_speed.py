"""The timings behind `python -m bench.speed`, for pytest-benchmark.

Each case is timed briefly in each of several passes, so that a slow spell of the machine falls on all.
"""

import os

import pytest
from threadpoolctl import threadpool_limits

from .speed_cases import CASES, latency

PASSES = int(os.environ.get("RTBE_PASSES", 5))


@pytest.mark.benchmark(max_time=0.05, min_rounds=2, min_time=1e-4, warmup=False)
@pytest.mark.parametrize(
    ("case", "name", "who"),
    [
        pytest.param(case, name, who, id=f"{case.__name__}-{name}-{who}-{number}".replace(" ", "_"))
        for number in range(PASSES)
        for case, (names, runners) in CASES.items()
        for name in names
        for who in runners
    ],
)
def test_speed(benchmark, case, name, who):
    benchmark.group = f"{case.__name__}, {name}"
    benchmark.extra_info["key"] = case.__name__, name, who
    with threadpool_limits(1):
        call = case(name, who)
        if case is latency:
            benchmark.pedantic(call, rounds=3000, warmup_rounds=10)
        else:
            call()
            benchmark(call)
