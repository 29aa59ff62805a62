import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mammoqc
from mammoqc.inference.batching import Batcher, map_ahead
from testkit.cases import case_of
from testkit.images import phantom
from testkit.servers import PATIENCE, until


def test_a_lone_item_goes_at_once_and_those_that_queue_behind_it_go_together():
    batches, gate = [], threading.Event()

    def work(items):
        batches.append(items)
        assert gate.wait(PATIENCE)
        return [-item for item in items]

    batcher = Batcher(work, lanes=1, size=4)
    with ThreadPoolExecutor(7) as callers:
        first = callers.submit(batcher, 0)
        until(lambda: batches)
        others = callers.map(batcher, range(1, 7))
        until(lambda: len(batcher._waiting) == 6)
        gate.set()
    assert [first.result(), *others] == [0, -1, -2, -3, -4, -5, -6]
    assert [len(batch) for batch in batches] == [1, 4, 2]


@given(count=st.integers(0, 40), lanes=st.integers(1, 4), size=st.integers(1, 5))
def test_each_item_is_worked_once_and_answered_in_order(count, lanes, size):
    worked = []

    def work(items):
        worked.extend(items)
        return [(item, len(items) <= size) for item in items]

    answers = list(map_ahead(Batcher(work, lanes, size), range(count), threads=6))
    assert answers == [(item, True) for item in range(count)]
    assert sorted(worked) == list(range(count))


def test_an_error_reaches_its_caller_and_spares_the_next():
    batcher = Batcher(lambda items: [1 / item for item in items], lanes=1, size=2)
    with pytest.raises(ZeroDivisionError):
        batcher(0)
    assert batcher(2) == 0.5


def test_images_that_are_assessed_together_use_every_thread(bundle, monkeypatch):
    model, cases = mammoqc.load(bundle, threads=2), [case_of(phantom(seed)) for seed in range(4)]
    alone = [model.assess_cases([case])[0].result for case in cases]
    measure, both = model.panel.measure, threading.Barrier(2, timeout=PATIENCE)

    def side_by_side(cases):
        both.wait()
        return measure(cases)

    monkeypatch.setattr(model.panel, "measure", side_by_side)
    assert [found.result for found in model.assess_cases(cases)] == alone
