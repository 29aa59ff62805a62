import ssl

import trustme

from mammoqc_service.spool.s3 import S3Spool
from testkit.destinations import WebServer
from testkit.servers import S3


def test_an_upload_over_https_is_the_file_alone(tmp_path, monkeypatch):
    """Some servers refuse `aws-chunked` uploads, and others store their framing and trailer."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    variables = {**S3.credentials, "AWS_CA_BUNDLE": str(ca), "no_proxy": "127.0.0.1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (file := tmp_path / "image").write_bytes(b"pixels" * 100)
    with WebServer(lambda _: 200, tls) as server:
        S3Spool("s3://bucket/spool", server.url, tmp_path / "incoming").put("key", file)
    [request] = server.requests
    assert (request.path, request.body) == ("/bucket/spool/key", file.read_bytes())
    assert not {"content-encoding", "x-amz-trailer"} & {name.lower() for name in request.headers}
