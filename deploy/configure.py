#!/usr/bin/env python3
"""Make the passwords and settings that compose.yaml needs. It needs only Python itself."""

import argparse
import hashlib
import re
import secrets
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMPOSE_FILE, SETTINGS_FILE = HERE / ".env", HERE / "mammoqc.env"
SECRETS = (
    "POSTGRES_PASSWORD",
    "REDIS_PASSWORD",
    "METRICS_TOKEN",
    "GRAFANA_PASSWORD",
    "GRAFANA_SECRET_KEY",
    "ORTHANC_PASSWORD",
)


def title(text: str) -> str:
    if not re.fullmatch(r"[ -~]{1,16}", text) or re.search(r"[\\,']", text) or text.isspace():
        raise argparse.ArgumentTypeError("give 1 to 16 ASCII characters, and none of \\ , '")
    return text


def token_entry(name: str, scope: str, secret: str) -> str:
    return f"{name}:{scope}:sha256={hashlib.sha256(secret.encode()).hexdigest()}"


def write(path: Path, heading: str, variables: dict) -> None:
    path.touch(mode=0o600, exist_ok=False)
    lines = (f"{name}='{value}'\n" for name, value in variables.items())
    path.write_text(f"# {heading}\n" + "".join(lines))


def open_to_containers(folder: Path) -> None:
    """They run as other users, whom a checkout under a strict umask would shut out."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(path.stat().st_mode | (0o055 if path.is_dir() else 0o044))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("titles", nargs="*", type=title, metavar="AE", help="a calling AE title")
    parser.add_argument("--orthanc", action="store_true", help="add a PACS to try things on")
    parser.add_argument("--gpu", action="store_true", help="score on an NVIDIA GPU")
    given = parser.parse_args()
    if not (given.titles or given.orthanc):
        parser.error("give the AE title of your PACS, or --orthanc for a trial")
    for path in (COMPOSE_FILE, SETTINGS_FILE):
        if path.exists():
            raise SystemExit(f"{path} exists. Edit it: a new password would not open the database.")

    made, admin = {name: secrets.token_hex(24) for name in SECRETS}, f"mqc_{secrets.token_hex(24)}"
    choices = {
        "COMPOSE_PROFILES": ",".join(name for name in ("gpu", "orthanc") if getattr(given, name)),
        "CPU_WORKERS": 0 if given.gpu else 1,
        **dict.fromkeys(["DICOM_ADDRESS", "HTTP_ADDRESS", "GRAFANA_ADDRESS"], "127.0.0.1"),
    }
    tokens = [("admin", "admin", admin), ("prometheus", "metrics", made["METRICS_TOKEN"])]
    settings = {
        "MAMMOQC_API_TOKENS": ",".join(token_entry(*token) for token in tokens),
        "MAMMOQC_ALLOWED_AES": ",".join(given.titles + ["ORTHANC"] * given.orthanc),
    }
    if given.orthanc:
        settings |= {"MAMMOQC_PACS": "ORTHANC@orthanc:4242", "MAMMOQC_STUDY_QUIET_SECONDS": "10"}
        settings["MAMMOQC_DELIVER_MAX_AGE_DAYS"] = "36500"  # trial images are often old
    write(COMPOSE_FILE, "Read by Compose: see docs/reference/container.md.", choices | made)
    write(SETTINGS_FILE, "Given to every role: see docs/reference/settings.md.", settings)
    (HERE / "mounted").mkdir(exist_ok=True)
    (HERE / "mounted").chmod(0o755)  # the roles run as another user
    for name in ("grafana", "orthanc", "prometheus"):
        open_to_containers(HERE / name)

    print(f"Wrote {COMPOSE_FILE} and {SETTINGS_FILE}. After `docker compose up --detach`:\n")
    print(f"mammoqc  http://localhost:8000  token {admin}")
    print(f"Grafana  http://localhost:3000  user admin, password {made['GRAFANA_PASSWORD']}")
    if given.orthanc:
        print(f"Orthanc  http://localhost:8042  user orthanc, password {made['ORTHANC_PASSWORD']}")
    print("\nKeep the token: only its hash is stored. The passwords are in .env.")


if __name__ == "__main__":
    main()
