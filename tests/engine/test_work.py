import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from relatrix.engine.work import Stopped, Turns, Work


@pytest.fixture
def clock(monkeypatch):
    """The processor time that every thread is told it has used."""
    now = [0.0]
    monkeypatch.setattr("relatrix.engine.work.time.thread_time", lambda: now[0])
    monkeypatch.setattr("relatrix.engine.work._CHECK_SECONDS", 0)
    return now


def steps_done(clock, costs):
    """How many steps were done, and the code that stopped them."""
    done = 0
    try:
        for cost in Work(Turns(1, threading.Event()), seconds=60).paced(costs):
            clock[0] += cost
            done += 1
    except Stopped as stopped:
        return done, stopped.refusal.problem.code
    return done, None


@pytest.mark.parametrize(
    ("costs", "outcome"),
    [
        ([1] * 1000, (4, "too_costly")),
        ([0.05] * 1000, (1000, None)),
        ([10, 10] + [0.01] * 998, (1000, None)),  # the first questions may build indexes
        ([0] * 500 + [1] * 100, (561, "too_costly")),
    ],
)
def test_a_batch_is_refused_as_soon_as_it_plainly_cannot_fit(clock, costs, outcome):
    assert steps_done(clock, costs) == outcome


def test_a_long_request_gives_way_to_a_brief_one_and_ends_at_shutdown(clock):
    stopping = threading.Event()
    turns = Turns(1, stopping)
    long, brief = Work(turns), Work(turns)
    long.check()
    clock[0] += 1

    def keep_working():
        while True:
            long.check()

    with ThreadPoolExecutor(2) as pool:
        working = pool.submit(keep_working)
        try:
            pool.submit(brief.check).result(30)
        finally:
            stopping.set()
        assert working.exception(30).refusal.problem.code == "shutting_down"
