"""A model bundle that is kept in S3."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from botocore.exceptions import BotoCoreError, ClientError

from mammoqc.bundle import MANIFEST, Bundle, Manifest, read_manifest, staging
from mammoqc.errors import BundleError, MammoqcError
from mammoqc_service.spool import s3


def fetch_bundle(url: str, endpoint: str | None, out: Path) -> Manifest:
    """Download the manifest and the files that it names. `out` gets them once they are verified."""
    if not url.startswith("s3://"):
        raise MammoqcError("give the model's place as s3://BUCKET/PREFIX")
    client, (bucket, prefix) = s3.connect(endpoint), s3.locate(url)

    def download(name: str, folder: Path) -> None:
        if Path(name).name != name:
            raise BundleError(f"the model {url} is damaged: it names a file outside its folder")
        try:
            body = client.get_object(Bucket=bucket, Key=prefix + name)["Body"]
            with closing(body), (folder / name).open("wb") as file:
                shutil.copyfileobj(body, file, 1 << 20)
        except (BotoCoreError, ClientError) as error:
            raise MammoqcError(f"cannot fetch {name} from {url} ({s3.cause(error)})") from None

    with TemporaryDirectory() as scratch:
        download(MANIFEST, Path(scratch))
        with _named(url, Path(scratch)):
            manifest = read_manifest(Path(scratch))
        with suppress(BundleError):  # Kubernetes may run an init container again
            if Bundle.open(out).manifest == manifest:
                return manifest
        with staging(out) as folder, _named(url, folder):
            shutil.copyfile(Path(scratch, MANIFEST), folder / MANIFEST)
            for name in manifest.files:
                download(name, folder)
            return Bundle.open(folder).manifest


@contextmanager
def _named(url: str, folder: Path) -> Iterator[None]:
    """Errors name the model by its URL, and not by the temporary folder."""
    try:
        yield
    except BundleError as error:
        raise BundleError(str(error).replace(str(folder), url)) from None
