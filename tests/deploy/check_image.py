"""Build an image from the Dockerfile with Buildah, and use it with no network. Run it as root.

    python -m tests.deploy.check_image [--target cpu|gpu|train] [--base-root DIR] [BUILD_OPTION...]

It takes minutes and gigabytes, so it is not among the tests. It removes what it builds.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from testkit.bundles import write_archive
from testkit.senders import dcmtk, image, to_bytes
from testkit.servers import kill_tree, until

ROOT = Path(__file__).parents[2]
USER = 10001
SOMEONE = 1234  # has no name in the image


class Image:
    def __init__(self, folder):
        self.folder = folder
        self._buildah = [
            *("buildah", "--storage-driver", "vfs"),
            *("--root", folder / "storage", "--runroot", folder / "run"),
        ]

    def buildah(self, *arguments):
        return subprocess.check_output([*self._buildah, *arguments], text=True).strip()

    def build(self, target, base_root, options):
        if base_root:
            empty = self.buildah("from", "scratch")
            self.buildah("add", "--quiet", empty, base_root, "/")
            self.buildah("commit", "--quiet", "--rm", empty, "base")
            options = [*options, "--build-arg", "BASE=localhost/base"]
        if target != "cpu":  # which is what a plain build gives
            options = [*options, "--target", target]
        build = ["bud", "--isolation", "chroot", "--tag", "mammoqc", *options, ROOT]
        subprocess.run([*self._buildah, *build], check=True)
        self.buildah("from", "--name", "mammoqc", "localhost/mammoqc")

    def command(self, *arguments, options=(), entrypoint=None):
        """As `docker run` would: the image's own entry point, and its command if none is given."""
        config = json.loads(self.buildah("inspect", "mammoqc"))["OCIv1"]["config"]
        words = [*([entrypoint] if entrypoint else config["Entrypoint"])]
        words += arguments or config["Cmd"]
        return [*self._buildah, "run", "--isolation", "chroot", *options, "mammoqc", "--", *words]

    def run(self, *arguments, status=0, **more):
        command = self.command(*arguments, **more)
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == status, done.stdout
        return done.stdout

    def mount(self, owner, at, flags="rw"):
        """A new folder, and the options that mount it."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        shutil.chown(folder, owner, owner)
        return folder, ["--volume", f"{folder}:{at}:{flags}"]


def check_pins(built):
    def named(packages):
        return {re.sub(r"[-_.]+", "-", name).lower() + f"=={number}" for name, number in packages}

    files = [ROOT / "constraints.txt", ROOT / "deploy/image/constraints.txt"]
    pins = re.findall(r"^(\S+)==(\S+)", "".join(path.read_text() for path in files), re.M)
    listed = built.run("-c", "ls /opt/mammoqc/lib/*/site-packages", entrypoint="sh")
    installed = re.findall(r"^(?!mammoqc-)(\w+)-([\w.]+?)(?:\+\w+)?\.dist-info", listed, re.M)
    loose = named(installed) - named(pins)
    assert installed
    assert not loose, loose
    print(f"All {len(installed)} Python packages are pinned.")


def check_serving(built, target):
    assert built.run("-u", entrypoint="id").split() == [str(USER)]
    assert "torch" not in built.run("/opt/mammoqc", "-type", "d", entrypoint="find")
    assert "will not listen" in built.run(status=1)
    print("It runs as user 10001, holds no torch, and does not start unguarded.")

    made = built.run("token", "pipeline", "--scope", "submit", "--scope", "read")
    secret, entry = re.findall(r"(?:Bearer|service:) (\S+)", made)
    guards = ["--env", entry, "--env", "MAMMOQC_ALLOWED_AES=PACS"]
    if target == "gpu":
        guards += ["--env", "MAMMOQC_PROVIDER=cpu"]
        check_cuda_libraries(built)
    print("On the starter model:", score(built, guards, secret))

    folder, writable = built.mount(USER, "/model")
    built.run("starter", "--out", "/model", options=writable)
    mounted = ["--volume", f"{folder}:/model:ro", "--env", "MAMMOQC_MODEL=/model"]
    print("On a mounted bundle:", score(built, guards + mounted, secret))


def score(built, options, secret):
    ds, file = image(), built.folder / "image.dcm"
    file.write_bytes(to_bytes(ds))
    service = subprocess.Popen(built.command(options=options + built.mount(USER, "/data")[1]))
    headers = {"Authorization": f"Bearer {secret}"}
    try:
        with httpx.Client(base_url="http://127.0.0.1:8000", headers=headers, timeout=90) as api:
            until(lambda: service.poll() or api.get("/readyz").is_success, ignore=httpx.HTTPError)
            sent = dcmtk("storescu", 11112, file, options=["-aet", "PACS"])
            assert sent.returncode == 0, sent.stderr
            result = api.get(f"/v1/images/{ds.SOPInstanceUID}?wait=60").json()
    finally:
        kill_tree(service)
    assert result["status"] == "scored", result
    return {name: result[name] for name in ("status", "score", "model")}


def check_cuda_libraries(built):
    provider = "/opt/mammoqc/lib/*/site-packages/onnxruntime/capi/libonnxruntime_providers_cuda.so"
    linked = built.run("-c", f"ldd {provider}", entrypoint="sh")
    missing = set(re.findall(r"(\S+) => not found", linked))
    assert "libcublas" in linked, linked
    assert missing <= {"libcuda.so.1"}, linked  # the host's driver
    print("ONNX Runtime finds its CUDA libraries.")


def check_training(built):
    folder, mounted = built.mount(SOMEONE, "/work")
    write_archive(folder / "archive", patients=26)
    (folder / "quick.toml").write_text('method = "paper"\nepochs = 1\n')
    options = [*mounted, "--user", f"{SOMEONE}:{SOMEONE}"]
    built.run("train", "archive", "--out", "model", "--config", "quick.toml", options=options)
    for model in (["--model", "model"], []):
        scored = built.run("score", "archive/0-0.dcm", *model, "--format", "jsonl", options=options)
        assert re.search('"status": ?"scored"', scored), scored
    print("It trains a model as another user, and scores with that and with the starter.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["cpu", "gpu", "train"], default="cpu")
    parser.add_argument("--base-root", help="a Debian 12 root to build on, as debootstrap makes")
    parser.add_argument("--built", type=Path, help=argparse.SUPPRESS)
    given, options = parser.parse_known_args()
    if given.built:  # this is the second half, in a network namespace of its own
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        built = Image(given.built)
        print("Size:", built.run("-shx", "/", entrypoint="du", options=["--user", "0"]).split()[0])
        check_training(built) if given.target == "train" else check_serving(built, given.target)
        check_pins(built)
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Image(Path(folder)).build(given.target, given.base_root, options)
        again = [sys.executable, "-m", __spec__.name, "--target", given.target, "--built", folder]
        subprocess.run(["unshare", "--net", *again], check=True)


if __name__ == "__main__":
    main()
