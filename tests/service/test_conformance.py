"""The tables of the conformance statement and the backfill page, against the code."""

import re
from contextlib import closing, contextmanager

from pydicom import uid
from pydicom._uid_dict import UID_dictionary
from pynetdicom import AE, evt
from typer.main import get_command

from mammoqc.mammogram import Header
from mammoqc.reading import TRANSFER_SYNTAXES, read_header
from mammoqc_cli.pull import commands
from mammoqc_service import listener
from mammoqc_service.delivery import cstore, objects
from mammoqc_service.dicom import contexts
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.pull import arrivals, proposals
from mammoqc_service.rest.stow import Failure
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage
from testkit.bench import Bench
from testkit.images import item, save
from testkit.pulling import pull
from testkit.senders import associate, image
from testkit.servers import free_port
from testkit.service import ROOT

PAGE = (ROOT / "docs/reference/conformance.md").read_text()


def table(heading, page=PAGE):
    """The rows of the first table under a heading."""
    [section] = re.findall(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", page, re.M | re.S)
    lines = [line for line in section.splitlines() if line.startswith("|")][2:]
    assert lines
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]


def statuses(heading):
    return {int(row[0], 16) for row in table(heading)}


def entity(name):
    [row] = [row for row in table("Application entities") if name in row[0]]
    return row[2], int(row[3]), int(row[4])


def test_each_uid_has_its_own_name():
    named = re.findall(r"^\| ([^|]+) \| `(1\.2\.840[\d.]+)` \|", PAGE, re.M)
    assert len(named) > 40
    assert [name for name, _ in named] == [uid.UID(value).name for _, value in named]


def test_the_listeners_identity(service):
    with associate(service.dicom_port) as assoc:
        peer = assoc.acceptor
    settings = Settings()
    assert entity("Listener") == (settings.ae_title, peer.maximum_length, settings.max_associations)
    assert f"begins with `{peer.implementation_class_uid.rsplit('.', 3)[0]}`" in PAGE
    assert f"application context `{peer.primitive.application_context_name}`" in PAGE


def test_the_classes_that_are_scored(tmp_path):
    known = [uid.UID(value) for value, entry in UID_dictionary.items() if entry[1] == "SOP Class"]
    plain, synthetic = image(), image(ImageType=["DERIVED", "PRIMARY", "GENERATED_2D"])
    scored = {}
    for sop_class in filter(contexts.is_storage, known):
        for ds, words in ((synthetic, "Synthetic 2D only"), (plain, "Single frames")):
            ds.SOPClassUID = sop_class
            ds.PresentationIntentType = "FOR PROCESSING" if "Processing" in sop_class.name else None
            if not isinstance(read_header(save(tmp_path / "image.dcm", ds)), Header):
                break
            scored[sop_class] = words
    assert {row[1]: row[2] for row in table("Classes that are scored")} == scored


def test_the_transfer_syntaxes_and_their_ranks(service):
    ranks = {row[1]: int(row[2]) for row in table("Transfer syntaxes")}
    assert ranks.keys() == set(TRANSFER_SYNTAXES)
    ranks[uid.MPEG2MPML] = 3
    # Each against one of every rank, which is proposed first. A class of its own for each pair.
    pairs = [(rival, one) for rival in {r: s for s, r in ranks.items()}.values() for one in ranks]
    proposed = [(f"1.2.3.{number}", [*pair]) for number, pair in enumerate(pairs)]
    with associate(service.dicom_port, proposed) as assoc:
        taken = [context.transfer_syntax[0] for context in assoc.accepted_contexts]
    assert taken == [min(pair, key=ranks.get) for pair in pairs]


def test_the_rejections(site, redis):
    (role,) = site.start("listener", redis_url=redis.url, allowed_aes="PACS", max_associations=1)

    def rejection(**titles):
        with associate(role.dicom_port, **titles) as assoc:
            answer = assoc.acceptor.primitive
            return [str(code) for code in (answer.result, answer.result_source, answer.diagnostic)]

    with associate(role.dicom_port):
        found = [rejection(calling="OTHER"), rejection(called="OTHER"), rejection()]
    assert found == [row[1:] for row in table("Rejected associations")]


def test_the_statuses():
    stored = listener.SUCCESS, listener.OUT_OF_RESOURCES, listener.CANNOT_UNDERSTAND
    pulled = arrivals.STORED, arrivals.NOT_ASKED_FOR, arrivals.NOT_WRITTEN
    assert statuses("C-STORE statuses") == set(stored)
    assert statuses("Failure reasons") == set(Failure)
    assert statuses("Statuses of sub-operations") == set(pulled)
    patterns = [row[0].replace("x", ".") for row in table("Statuses that count as stored")]
    listed = re.compile("|".join(patterns)).fullmatch
    assert {code for code in range(1 << 16) if listed(f"{code:04X}")} == cstore.STORED


def test_the_routes_and_statuses_of_stow_rs(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = {
        f"{method.upper()} {path}": set(operation["responses"])
        for path, methods in paths.items()
        for method, operation in methods.items()
        if path.startswith("/dicom-web")
    }
    listed = {row[0] for row in table("HTTP statuses")}
    assert routes == {row[0]: listed for row in table("Routes")}


def test_the_example_of_stow_rs_runs(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    save("image.dcm", ds := image())
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    assert "http://localhost:8000" in code
    exec(code.replace("http://localhost:8000", service.url), {})
    assert service.result(ds.SOPInstanceUID)["status"] == "scored"


@contextmanager
def recording_pacs():
    """A PACS that notes what it is asked. It holds one image, and caps its answer to a bare day."""
    requests, keys, sent, port = [], set(), [], free_port()
    match = item(StudyInstanceUID="1.1", SeriesInstanceUID="1.2", SOPInstanceUID="1.3")

    def find(event):
        query = event.identifier
        keys.update((query.QueryRetrieveLevel, key) for key in query.dir())
        yield 0xFF00, match
        if query.QueryRetrieveLevel == "STUDY" and not {"StudyTime", "PatientID"} & {*query.dir()}:
            yield 0xFE00, None

    ae = AE("RECORDER")
    for sop_class in (proposals.FIND, proposals.GET, proposals.MOVE, *objects.SOP_CLASSES.values()):
        ae.add_supported_context(sop_class)
    handlers = [
        (evt.EVT_REQUESTED, lambda event: requests.append(event.assoc.requestor)),
        (evt.EVT_C_FIND, find),
        (evt.EVT_C_STORE, lambda event: sent.append(event.dataset) or 0),
    ]
    ae.start_server(("127.0.0.1", port), block=False, evt_handlers=handlers)
    try:
        yield f"RECORDER@127.0.0.1:{port}", requests, keys, sent
    finally:
        ae.shutdown()


def proposed(requestor):
    return sorted((c.abstract_syntax, *c.transfer_syntax) for c in requestor.requested_contexts)


def test_what_pull_proposes_and_asks(tmp_path):
    with recording_pacs() as (address, requests, keys, _):
        pull(address, "--out", tmp_path, "--to", "2024-01-01")
        pull(address, "--count", "--to", "2024-01-01", "--move-port", free_port())
    getting, moving = requests[0], requests[-1]
    assert entity("pull")[:2] == (getting.primitive.calling_ae_title, getting.maximum_length)
    keys = {(level, key) for level, key in keys if key != "QueryRetrieveLevel"}
    assert {(level, key) for level, key, _ in table("Query keys")} == keys

    plain = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian
    models = {when: (model, *plain) for _, model, when in table("Information models")}
    assert proposed(moving) == [models["Always"], models["For C-MOVE"]]
    syntaxes = {"Plain": [plain], "Each": [(row[1],) for row in table("Transfer syntaxes")]}
    classes = {row[1]: syntaxes[row[2]] for row in table("Storage contexts of C-GET")}
    storage = [(sop_class, *one) for sop_class, each in classes.items() for one in each]
    assert proposed(getting) == sorted([models["Always"], models["For C-GET"], *storage])
    assert {name for name, role in getting.role_selection.items() if role.scp_role} == {*classes}


def test_the_options_of_pull():
    page = (ROOT / "docs/reference/backfill.md").read_text()
    listed = {row[0]: row[1] for row in table("Options", page)}
    options = {one.opts[0]: one.default for one in get_command(commands).params[1:]}
    options = {name: default for name, default in options.items() if "completion" not in name}
    assert listed.keys() == options.keys()
    defaults = {name: str(value) for name, value in options.items() if value}
    assert {name: listed[name] for name in defaults} == defaults


def test_what_delivery_proposes_and_sends(tmp_path):
    with recording_pacs() as (address, requests, _, sent):
        known = {"pacs": address, "study_quiet_seconds": 0, "min_free_mb": 1}
        storage = Storage(Settings(data_dir=tmp_path, **known))
        with closing(storage.database):
            bench = Bench(Intake(storage, lambda: None))
            bench.add()
            bench.deliver()
    [request], rows = requests, table("Objects")
    assert entity("Delivery") == (request.primitive.calling_ae_title, request.maximum_length, 1)
    syntaxes = [row[1] for row in table("By C-STORE")]
    assert proposed(request) == sorted((row[1], *syntaxes) for row in rows)
    assert {row[2]: row[1] for row in rows} == objects.SOP_CLASSES
    assert [(ds.SOPClassUID, ds.Modality) for ds in sent] == [(row[1], row[3]) for row in rows]

    report, key, _ = sent
    templates = [f"TID {ds.ContentTemplateSequence[0].TemplateIdentifier}" for ds in (report, key)]
    [title] = key.ConceptNameCodeSequence
    templates[1] += f', {title.CodeValue} "{title.CodeMeaning}"'
    assert [row[4] for row in rows] == [*templates, ""]
    for ds in sent:
        assert ds.SOPInstanceUID[:5] == ds.SeriesInstanceUID[:5] == "2.25."
        assert not any(element.is_private for element in ds.iterall())
