from concurrent.futures import ThreadPoolExecutor

from mammoqc_service.pipeline.stage import Stage
from mammoqc_service.store.jobs import Priority
from testkit.servers import PATIENCE, until


def test_a_live_job_overtakes_the_bulk_jobs_that_wait():
    stage, order = Stage(1), []

    def work(name, priority):
        with stage.entered(priority):
            order.append(name)

    with ThreadPoolExecutor(4) as threads, stage.entered(Priority.BULK):
        for number, priority in enumerate([Priority.BULK] * 2 + [Priority.LIVE] * 2):
            threads.submit(work, number, priority)
            until(lambda number=number: len(stage._waiting) > number)
        assert order == []
    assert order == [2, 3, 0, 1]


def pass_through(stage, priority):
    with stage.entered(priority):
        pass


def test_a_backfill_stays_out_while_a_live_job_is_under_way():
    stage = Stage(2, longest_pause=600)
    with ThreadPoolExecutor(1) as thread:
        with stage.expecting(Priority.LIVE):
            bulk = thread.submit(pass_through, stage, Priority.BULK)
            until(lambda: stage._waiting or bulk.done())
            pass_through(stage, Priority.LIVE)
            assert not bulk.done()
        bulk.result(PATIENCE)


def test_a_live_job_that_hangs_pauses_a_backfill_only_briefly():
    stage = Stage(1, longest_pause=0.05)
    with ThreadPoolExecutor(1) as thread, stage.expecting(Priority.LIVE):
        thread.submit(pass_through, stage, Priority.BULK).result(PATIENCE)
