import socket
import ssl
import stat
import subprocess
import sys

import httpx
import pytest
import trustme

from testkit.images import save
from testkit.poisoned import POISONED
from testkit.senders import A_ASSOCIATE_RJ, RawAssociation, data_set, dcmtk, image, store, to_bytes
from testkit.servers import until
from testkit.service import Installation

SCOPES = ("submit", "read", "review", "metrics", "admin")


def bearer(scope):
    return {"Authorization": f"Bearer the-secret-of-the-{scope}-token"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, bundle):
    """With tokens and allow-lists. Its admin's token comes from the command."""
    command = [sys.executable, "-m", "mammoqc_cli", "token", "boss", "--scope", "admin"]
    caller, entry = subprocess.check_output(command, text=True).splitlines()
    entries = [f"{scope}er:{scope}:the-secret-of-the-{scope}-token" for scope in SCOPES]
    with Installation(tmp_path_factory.mktemp("guarded"), model=bundle) as site:
        service = site.serve(
            api_tokens=", ".join([*entries, entry.partition("=")[2]]),
            allowed_aes="PACS,OTHER PACS",
            dicom_allowed_addresses="127.0.0.1",
            http_allowed_addresses="127.0.0.0/31",
        )
        service.admin = {"Authorization": caller.partition("Authorization: ")[2]}
        yield service


def test_every_route_needs_its_scope(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    allowed = {}
    for path, methods in paths.items():
        for method, operation in methods.items():
            url = path.replace("{", "").replace("}", "")

            def status(headers, method=method, url=url):
                return guarded.http.request(method, url, headers=headers).status_code

            if url in ("/healthz", "/readyz"):
                assert status({}) == 200
                continue
            assert status({}) == status(bearer("unknown")) == 401
            assert status({"Authorization": "Bearer é".encode()}) == 401
            scopes = {scope for scope in SCOPES if status(bearer(scope)) != 403}
            assert "admin" in scopes
            allowed[operation["operationId"]] = scopes - {"admin"}
    submitters, readers, reviewers = {"submit"}, {"read", "review"}, {"review"}
    assert {name: scopes for name, scopes in allowed.items() if scopes} == {
        **dict.fromkeys(["submit_image", "store_instances", "store_study"], submitters),
        **dict.fromkeys(["list_images", "get_image", "list_revisions", "get_study"], readers),
        **dict.fromkeys(["get_worklist", "get_case", "get_review", "get_labels"], readers),
        **dict.fromkeys(["get_overview", "list_sites", "list_devices", "list_scores"], readers),
        **dict.fromkeys(["get_preview", "get_heat", "get_reconstruction"], reviewers),
        **dict.fromkeys(["give_verdict", "withdraw_verdict", "undo_verdict"], reviewers),
        **dict.fromkeys(["write_note", "claim_next", "claim_image", "release_claim"], reviewers),
        **dict.fromkeys(["get_quality", "get_choices", "get_check_labels"], readers),
        **dict.fromkeys(["list_studies", "list_counted_images", "examine_study"], readers),
        **dict.fromkeys(["assess_image", "withdraw_image_assessment"], reviewers),
        **dict.fromkeys(["assess_study", "withdraw_study_assessment"], reviewers),
        "get_own_preview": reviewers,
        **dict.fromkeys(["list_rooms", "get_room", "get_room_preview", "clear_room"], reviewers),
        **dict.fromkeys(["say_why_repeated", "say_why_not_repeated"], reviewers),
        "list_dimensions": readers,
        "who_am_i": {"submit", "metrics", *readers},
        "get_metrics": {"metrics", *readers},
    }


def test_the_audit_log_says_who_did_what(guarded):
    ds = image()
    assert store(guarded.dicom_port, ds, calling="OTHER PACS") == 0
    id = guarded.post(to_bytes(ds), headers=bearer("submit")).json()["id"]
    guarded.http.get(f"/v1/images/{id}", headers=bearer("read"))
    guarded.http.get("/v1/images", headers=bearer("read"))
    guarded.http.get(f"/v1/images/{id}/preview", headers=bearer("review"))
    guarded.http.post(f"/v1/images/{id}/rescore", headers=guarded.admin)
    guarded.http.delete(f"/v1/images/{id}", headers=guarded.admin)

    def page(**more):
        params = {"image_id": id, "limit": 4, **more}
        return guarded.http.get("/v1/audit", params=params, headers=guarded.admin).json()

    first = page()
    trail = first["items"] + page(cursor=first["next_cursor"])["items"]
    assert [(entry["actor"], entry["action"]) for entry in reversed(trail)] == [
        ("ae:OTHER PACS", "submit"),
        ("token:submiter", "submit"),
        ("token:reader", "read"),
        ("token:reader", "list"),
        ("token:reviewer", "view"),
        ("token:boss", "rescore"),
        ("token:boss", "erase"),
    ]
    assert {entry["address"] for entry in trail} == {"127.0.0.1"}
    assert "the-secret" not in guarded.log


def test_allow_lists(guarded):
    port = guarded.dicom_port
    assert store(port, image()) == 0
    assert store(port, image(), calling="STRANGER") is None
    assert store(port, image(), called="ANOTHER") is None
    assert store(port, image(), bind_address=("127.0.0.2", 0)) is None
    causes = [event["cause"] for event in until(lambda: guarded.events("refused"))]
    assert causes == ["calling_ae", "called_ae", "address"]

    with httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2")) as outside:
        headers = {**guarded.admin, "X-Forwarded-For": "127.0.0.1"}
        assert outside.get(f"{guarded.url}/v1/images", headers=headers).status_code == 403


def test_a_refused_association_cannot_store(guarded):
    ds = image()
    with RawAssociation(guarded.dicom_port) as wire:
        wire.send(1, wire.request.replace(b"PACS", b"ELSE"))
        assert wire.receive()[0] == A_ASSOCIATE_RJ
        with pytest.raises(ConnectionError):
            wire.store(data_set(ds))
    response = guarded.http.get(f"/v1/images/{ds.SOPInstanceUID}", headers=guarded.admin)
    assert response.status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example", "Origin": "http://localhost.rebound.example"},
    ],
)
def test_without_a_token_another_sites_page_can_neither_read_nor_submit(service, headers):
    for response in (
        service.http.get("/v1/images", headers=headers),
        service.http.post("/v1/images", files={"file": to_bytes(image())}, headers=headers),
    ):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


def test_the_services_own_page_can(service):
    own = {"Origin": service.url, "Sec-Fetch-Site": "same-origin"}
    assert service.post(to_bytes(image()), headers=own).status_code == 200


def test_files_are_private_and_the_ports_are_on_loopback(service):
    service.post(to_bytes(image()))
    paths = [service.settings["data_dir"], *service.settings["data_dir"].rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}
    sockets = [link for process in service.family() for link in process.net_connections()]
    assert {end.ip for link in sockets for end in (link.laddr, link.raddr) if end} == {"127.0.0.1"}


def test_tls_with_client_certificates(site, tmp_path):
    authority, pem = trustme.CA(key_type=trustme.KeyType.RSA), tmp_path / "ours.pem"
    ours = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    ours.private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    files = {"cert": pem, "key": pem, "client_ca": ca}
    service = site.serve(
        **{f"{port}_tls_{part}": files[part] for port in ("http", "dicom") for part in files}
    )
    port, url = service.dicom_port, service.url.replace("http:", "https:")

    def context(certificate):
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            certificate.configure_cert(context)
        return context

    ds = image()
    options = ["+tls", pem, pem, "+cf", ca]
    with socket.create_connection(("127.0.0.1", port)) as stuck:
        stuck.sendall(b"\x16")  # a handshake that never goes on holds up nobody
        sent = dcmtk("storescu", port, save(tmp_path / "a.dcm", ds), options=options)
        assert sent.returncode == 0, sent.stderr
        stuck.setblocking(False)
        with pytest.raises(BlockingIOError):  # still open, so it was not merely waited out
            stuck.recv(1)
    answer = httpx.get(f"{url}/v1/images/{ds.SOPInstanceUID}", verify=context(ours), timeout=120)
    assert answer.status_code == 200

    assert store(port, image()) is None
    with pytest.raises(httpx.TransportError):
        service.http.get("/healthz")
    for certificate in (None, trustme.CA().issue_cert("127.0.0.1")):
        assert store(port, image(), tls_args=(context(certificate), "127.0.0.1")) is None
        with pytest.raises((httpx.TransportError, ssl.SSLError)):
            httpx.get(f"{url}/healthz", verify=context(certificate))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_patients_name_and_id_are_in_no_log_metric_or_error(site):
    name, number = "Zebedee", "8675309421"
    with socket.create_server(("127.0.0.1", 0)) as collector:
        site.environment = {
            "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.getsockname()[1]}",
        }
        service = site.serve(module=POISONED, log_level="debug", max_attempts=1)

        def planted(**attributes):
            uids = {"SOPInstanceUID": f"1.2.{number}.1", "StudyInstanceUID": f"1.2.{number}"}
            facts = {"PatientName": f"{name}^Ann", "PatientID": number, "AccessionNumber": number}
            return image(len(said), **uids | facts | attributes)

        said, reasons = [], set()
        for attributes in (
            {},
            {"DeviceSerialNumber": "raise-in-model"},
            {"DeviceSerialNumber": "crash-decoder"},
            {"Modality": name, "SOPClassUID": f"1.3.{number}"},
            {"PhotometricInterpretation": "MONOCHROME2", "VOILUTFunction": name},
            {"SpecificCharacterSet": name},
        ):
            ds = planted(**attributes)
            assert store(service.dicom_port, ds) == 0
            for content in (to_bytes(ds), to_bytes(ds)[:-999], to_bytes(ds)[:700]):
                files = {"file": (f"{name}.dcm", content)}
                answer = service.http.post("/v1/images?wait=120", files=files).json()
                said.append(str([answer["reason"], answer["warnings"]]))
                reasons.add(answer["reason_code"])
        assert reasons > {None, "model_error", "decoder_crashed", "truncated"}
        with RawAssociation(service.dicom_port).associate() as wire:
            wire.store(name.encode() * 50, instance=f"1.{number}")
            wire.fragment(name.encode() * 50, command=True, last=True)
            wire.receive()
        for response in (
            service.http.get(f"/v1/images/1.2.{number}.1"),
            service.http.get(f"/v1/images/{name}"),
            service.http.get(f"/v1/studies/{number}"),
            service.http.get(f"/{name}/"),
            service.http.get("/v1/images", params={"since": name, "cursor": name, "limit": number}),
            service.http.post("/v1/images", files=[(name, name), (name, number)]),
        ):
            assert 400 <= response.status_code < 500
            said.append(response.text + str(response.headers))
        said += [service.http.get(path).text for path in ("/metrics", "/readyz", "/v1/audit")]
        assert service.stop() == 0

        collector.setblocking(False)
        with pytest.raises(BlockingIOError):  # no telemetry, even where variables ask for it
            collector.accept()
    assert service.events("model_failed")
    everything = "\n".join([*said, service.log]).lower()
    assert name.lower() not in everything
    assert number not in everything
    assert all(line.startswith('{"time"') for line in service.log.splitlines())
    assert name.encode() not in b"".join(
        path.read_bytes() for path in service.settings["data_dir"].glob("mammoqc.db*")
    )
