"""Several reviewers over REST: conflicts, undo, notes, claims and revoked tokens."""

from datetime import timedelta

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from mammoqc_cli.main import app
from mammoqc_service.review import claims, verdicts
from mammoqc_service.review.claims import Holder
from mammoqc_service.review.tables import claims as claim_rows
from mammoqc_service.review.verdicts import Opinion
from mammoqc_service.settings import tokens
from mammoqc_service.studies import decisions
from testkit.bench import on_both_databases
from testkit.senders import to_bytes
from testkit.servers import until
from testkit.verdicts import add, flagged


@pytest.fixture
def url(service, blank):
    return f"/v1/images/{service.post(to_bytes(blank())).json()['id']}"


def test_a_verdict_replaces_only_the_one_that_its_sender_saw(client, url):
    ann, ben, url = client("ann"), client("ben"), f"{url}/review"
    first = {"label": "inlier", "replaces": None}
    hers = ann.put(url, json=first).json()
    assert ann.put(url, json=first).json() == hers  # her answer was lost, and she asks again
    assert ben.put(url, json=first).status_code == 409
    assert ben.put(url, json={"label": "outlier", "replaces": 2}).status_code == 409
    assert ben.get(url).json() == hers

    assert ben.put(url, json={"label": "outlier", "replaces": hers}).json()["number"] == 2
    assert ann.put(url, json={"label": "uncertain", "replaces": 1}).status_code == 409
    assert ann.delete(url, params={"replaces": 1}).status_code == 409
    assert ann.put(url, json={"label": "uncertain"}).json()["number"] == 3
    assert ben.delete(url, params={"replaces": 3}).json()["label"] is None
    assert ben.put(url, json=first).json()["label"] == "inlier"


def test_undo_brings_back_a_colleagues_verdict_under_her_name(client, url):
    ann, ben, url = client("ann"), client("ben"), f"{url}/review"
    hers = ann.put(url, json={"label": "outlier", "note": "See priors"}).json()
    ben.put(url, json={"label": "inlier"})
    for undoer, number in ((ann, 1), (ann, 2), (ben, 1), (ben, 3)):
        assert undoer.post(f"{url}/undo", json={"number": number}).status_code == 409

    undone = ben.post(f"{url}/undo", json={"number": 2}).json()
    assert undone | {"history": []} == hers | {"history": []}
    assert [bool(verdict["undone_at"]) for verdict in undone["history"]] == [True, False]
    assert ben.post(f"{url}/undo", json={"number": 2}).json() == undone
    assert ben.get("/v1/overview").json()["total"]["confirmed"] == 1
    assert ann.post(f"{url}/undo", json={"number": 1}).json()["label"] is None
    assert ann.get("/v1/worklist").json()["waiting"]["flagged"] == 1


def test_an_undone_dismissal_no_longer_settles_the_study(open_intake):
    with open_intake().storage.database.write() as tx:
        seq = add(tx, flagged("paddle"), study_instance_uid="1.2")
        verdicts.give(tx, seq, "token:a", Opinion(label="inlier"))
        assert decisions.of_study(tx, "1.2").dismissed
        verdicts.undo(tx, seq, "token:a", 1)
        assert not decisions.of_study(tx, "1.2").dismissed


def test_a_note_is_its_writers_and_changes_no_verdict(client, url):
    ann, ben = client("ann"), client("ben")
    assert ann.put(f"{url}/note", json={"text": "Before any verdict"}).json()["history"] == []
    his = ben.put(f"{url}/review", json={"label": "inlier"}).json()
    ben.put(f"{url}/note", json={"text": "His"})
    noted = ann.put(f"{url}/note", json={"text": " Hers "}).json()
    assert noted["history"] == his["history"]
    written = [(note["author"], note["text"]) for note in noted["notes"]]
    assert written == [("token:ben", "His"), ("token:ann", "Hers")]
    assert client("reader").get(f"{url}/review").json()["notes"] == []
    assert len(ann.put(f"{url}/note", json={"text": ""}).json()["notes"]) == 1


@on_both_databases
def test_a_study_goes_to_one_reviewer_until_the_claim_lapses(open_intake):
    ann, ben, bens_other = Holder("ann", "1"), Holder("ben", "1"), Holder("ben", "2")
    with open_intake().storage.database.write() as tx:
        seqs = [add(tx, flagged(), study_instance_uid=uid) for uid in (None, None, "1", "1")]

        def next_for(holder):
            return (claims.claim_first(tx, holder, seqs, open_only=True) or [None])[0]

        verdicts.give(tx, seqs[0], "token:a", Opinion(label="inlier"))
        assert [next_for(holder) for holder in (ann, ben, bens_other)] == [seqs[3], seqs[1], None]
        assert claims.claim(tx, bens_other, seqs[2]) == "ann"
        long_ago = tx.now - claims.LAPSES_AFTER - timedelta(seconds=1)
        tx.run(sa.update(claim_rows).filter_by(reviewer="ann").values(renewed_at=long_ago))
        assert next_for(bens_other) == seqs[3]
        claims.release(tx, ben)
        assert next_for(ann) == seqs[1]


def test_a_token_is_revoked_in_every_api_without_a_restart(cluster):
    issued = {name: tokens.issue(name, ["admin"]) for name in ("ann", "ben", "boss")}
    apis = cluster.start("api", "api", api_tokens=",".join(entry for _, entry in issued.values()))
    bearers = {name: {"Authorization": f"Bearer {issued[name][0]}"} for name in issued}

    def accepted():
        asked = (
            (name, api.http.get("/v1/me", headers=bearers[name])) for api in apis for name in issued
        )
        return {name for name, answer in asked if answer.status_code == 200}

    assert accepted() == {"ann", "ben", "boss"}
    assert apis[0].http.delete("/v1/tokens/nobody", headers=bearers["boss"]).status_code == 404
    assert apis[0].http.delete("/v1/tokens/ann", headers=bearers["boss"]).status_code == 204
    assert apis[0].run("revoke", "ben").returncode == 0
    until(lambda: accepted() == {"boss"})
    apis[0].stop()
    apis[0].start()
    assert accepted() == {"boss"}


@pytest.mark.parametrize("scope", [[], ["--scope", "review"]])
def test_a_bad_token_name_is_explained(scope):
    answer = CliRunner().invoke(app, ["token", "Ann Lee", *scope])
    assert answer.exit_code == 2
    assert "no space. An example is ann.lee" in " ".join(answer.output.replace("│", " ").split())
