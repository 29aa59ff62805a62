import random

from testkit.fuzzing import mutate
from testkit.senders import RawAssociation, data_set, image, to_bytes


def test_schemathesis_finds_no_server_error_or_undocumented_answer(site):
    service = site.serve()
    service.post(to_bytes(image()))
    run = service.schemathesis(examples=10, seed=1)
    assert run.returncode == 0, run.stdout + run.stderr
    assert service.metric("received_total") > 1
    assert '"level": "error"' not in service.log


def test_mutated_files_get_a_result_by_both_routes(service):
    choices, before = random.Random(0), service.metric("received_total")
    with RawAssociation(service.dicom_port).associate() as wire:
        for _ in range(30):
            assert wire.store(mutate(data_set(image()), choices)) == 0
            assert service.post(mutate(to_bytes(image()), choices)).status_code == 200
    assert service.metric("received_total") == before + 60
    for queued in service.results(status="queued"):
        assert service.result(queued["id"])["status"] != "queued"
    assert '"level": "error"' not in service.log
