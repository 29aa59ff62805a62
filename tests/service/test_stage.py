from concurrent.futures import ThreadPoolExecutor

from mammoqc_service.pipeline.stage import Stage
from mammoqc_service.store.jobs import Priority
from testkit.servers import until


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
