"""Webhooks, STOW-RS and TLS, with destinations that misbehave, and their settings."""

import base64
import ssl

import pytest
import trustme
from pynetdicom.status import code_to_category
from standardwebhooks import Webhook, WebhookVerificationError

from mammoqc.errors import MammoqcError
from mammoqc_service.settings import Settings
from testkit.bench import FAILED, FAULTY, SKIPPED, on_both_databases
from testkit.destinations import SECRET, Archive, WebServer, tarpit

STORED = b'{"00081199": {"vr": "SQ", "Value": [{}]}, "00081198": {"vr": "SQ"}}'
NOT_STORED = b'{"00081198": {"vr": "SQ", "Value": [{"00081197": {"Value": [272]}}]}}'
DUPLICATE_XML = b'<DicomAttribute tag="00081197" vr="US">\n <Value number="1">273</Value>'


@on_both_databases
def test_events_are_signed_and_hold_the_results_but_no_patient(open_bench, archive, hook):
    plain = "a second secret as plain text"
    url = hook.url.replace("//", "//user:p%40ss@") + "/in?key=1"
    bench = open_bench(webhooks=url, webhook_secret=f"{SECRET},{plain}", pacs=archive.address)
    bench.add(FAULTY, PatientName="Unmistakable^Name", PatientID="Unmistakable")
    bench.add(FAILED, "RCC")
    bench.add(SKIPPED, PresentationIntentType="FOR PROCESSING")
    bench.add(SKIPPED, Manufacturer="mammoqc")
    bench.deliver()

    study = bench.summary().model_dump(mode="json")
    assert hook.events("image.finished") == study["images"][:3]
    assert hook.events("study.completed") == [study]
    for request in hook.requests:
        assert b"Unmistakable" not in request.body
        assert request.path == "/in?key=1"
        assert request.headers["Authorization"] == "Basic dXNlcjpwQHNz"
        for secret in (SECRET, base64.b64encode(plain.encode()).decode()):
            Webhook(secret).verify(request.body, request.headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(request.body.replace(b"1", b"2"), request.headers)


def test_a_retried_event_is_the_same_and_other_webhooks_get_it_once(open_bench, hook):
    with WebServer(lambda _: 429) as busy:
        bench = open_bench(webhooks=f"a={busy.url},b={hook.url}", webhook_events="image")
        bench.add()
        bench.deliver()
        bench.expire(keep_scored_days=0)  # which changes `kept`
        bench.end_backoff()
        bench.deliver()
    first, second = busy.requests
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    assert len(hook.requests) == 1


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_redirects_are_not_followed(open_bench, hook, status):
    with WebServer(lambda _: (status, {"Location": hook.url}, b"")) as moved:
        bench = open_bench(webhooks=moved.url, stow_url=moved.url, pacs_objects="key_object")
        bench.add()
        bench.deliver()
    assert (len(moved.requests), hook.requests, bench.rows(state="delivered")) == (2, [], [])
    assert "redirects are not followed" in bench.rows()[0].error


@pytest.mark.parametrize(
    ("status", "body", "state"),
    [
        (200, STORED, "delivered"),
        (200, b"", "delivered"),
        (202, STORED, "delivered"),
        (202, NOT_STORED, "waiting"),
        (200, NOT_STORED, "waiting"),
        (409, NOT_STORED, "waiting"),
        (409, b"", "waiting"),
        (409, NOT_STORED.replace(b"272", b"273"), "delivered"),
        (409, NOT_STORED.replace(b"272", b"45070"), "delivered"),
        (409, NOT_STORED.replace(b"272", b"45071"), "waiting"),  # another upload is under way
        (409, DUPLICATE_XML, "delivered"),
        (409, DUPLICATE_XML.replace(b"273", b"290"), "waiting"),
        (200, b"<html>Please log in</html>", "waiting"),
    ],
)
def test_stow_counts_only_what_was_stored(open_bench, hook, status, body, state):
    hook.answer = lambda _: (status, {}, body)
    bench = open_bench(stow_url=f"{hook.url}/rs/", stow_token="t0ken", pacs_objects="key_object")
    bench.add()
    bench.deliver()
    [request], [row] = hook.requests, bench.rows()
    assert (request.path, request.headers["Authorization"]) == ("/rs/studies", "Bearer t0ken")
    assert row.state == state


@pytest.mark.parametrize("status", [0x0001, 0x0107, 0x0116, 0xB001, 0xBFFF, 0x0110, 0xA900, 0xC000])
def test_a_warning_counts_as_stored_and_a_failure_does_not(open_bench, archive, status):
    archive.answer = lambda _: status
    bench = open_bench(pacs=archive.address, pacs_objects="key_object")
    bench.add()
    bench.deliver()
    [row] = bench.rows()
    assert row.state == {"Warning": "delivered", "Failure": "waiting"}[code_to_category(status)]


@pytest.mark.parametrize(
    ("setting", "address", "start"),
    [
        ("webhooks", "http://127.0.0.1:{}", b"HTTP/1.1 200 OK\r\nX-Endless: "),
        ("pacs", "SLOW@127.0.0.1:{}", b"\x02\0\0\0\xff\xff"),  # a long A-ASSOCIATE-AC
    ],
)
def test_an_answer_without_end_is_cut_off(open_bench, setting, address, start):
    with tarpit(start) as port:
        bench = open_bench(**{setting: address.format(port)}, delivery_timeout_seconds=0.5)
        bench.add()
        bench.deliver()
    first = bench.rows()[0]
    assert (first.state, first.attempts) == ("waiting", 1)


@pytest.mark.parametrize("fault", [None, "authority", "name"])
def test_tls_checks_the_destination_and_shows_our_certificate(open_bench, tmp_path, fault):
    authority, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer = trustme.CA() if fault == "authority" else authority
    issuer.issue_cert("other.test" if fault == "name" else "127.0.0.1").configure_cert(server)
    authority.configure_trust(server)
    server.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    ours = authority.issue_cert("mammoqc.test").private_key_and_cert_chain_pem
    ours.write_to_path(pem := tmp_path / "ours.pem")
    files = {"delivery_tls_ca": ca, "delivery_tls_cert": pem, "delivery_tls_key": pem}
    with Archive(tls=server) as archive, WebServer(tls=server) as hook:
        bench = open_bench(pacs=archive.address, pacs_tls=True, webhooks=hook.url, **files)
        bench.add()
        bench.deliver()
    assert (len(archive.files), len(hook.requests)) == ((0, 0) if fault else (3, 2))
    assert all("TLS" in row.error for row in bench.rows(state="waiting", attempts=1))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"PACS": "pacs.test:104"}, "MAMMOQC_PACS: give AE@host:port"),
        ({"PACS": "PACS@pacs.test:70000"}, "MAMMOQC_PACS: give AE@host:port"),
        ({"PACS_SEND": "some"}, "MAMMOQC_PACS_SEND"),
        ({"STOW_URL": "ftp://u:hush@pacs.test"}, "MAMMOQC_STOW_URL: give a URL"),
        ({"STOW_URL": "http://pacs.test:hush"}, "MAMMOQC_STOW_URL: give a URL"),
        ({"STOW_TOKEN": "Bearer hush"}, "without the word Bearer"),
        ({"WEBHOOKS": "http://a.test"}, "needs MAMMOQC_WEBHOOK_SECRET"),
        ({"WEBHOOKS": "http://a.test,http://b.test", "WEBHOOK_SECRET": SECRET}, "NAME=URL"),
        ({"WEBHOOK_SECRET": "hush"}, "at least 20 bytes"),
        ({"DELIVERY_TLS_CA": __file__}, "must be PEM files"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"MAMMOQC_{name}", value)
    with pytest.raises(MammoqcError, match=message) as caught:
        Settings.load()
    assert "hush" not in str(caught.value)
