"""`score --by study`: the advice, checks and grade of each study, on stdout."""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mammoqc.checks.registry import STUDY_CHECKS
from mammoqc.errors import MammoqcError
from mammoqc.model import Model
from mammoqc.progress import say
from mammoqc.result import Result
from mammoqc.text import printable, spreadsheet_text


def print_studies(model: Model, results: Iterable[tuple[Path, Result]], form: str) -> None:
    studies: dict[str | None, dict[str, Result]] = defaultdict(dict)
    for path, result in results:
        kept = result.model_copy(update={"detectors": {}, "warnings": []})  # saves memory
        studies[result.study_instance_uid][str(path)] = kept
    if without := studies.pop(None, None):
        say(f"{len(without)} files have no Study Instance UID, and are in no study.")
    if not studies:
        raise MammoqcError("found no study to check")

    table = csv.writer(sys.stdout)
    if form == "csv":
        table.writerow(["study_instance_uid", "images", "grade", *STUDY_CHECKS, "advice", "views"])
    elif form == "table":
        print(f"{'ADVICE':10}  {'GRADE':10}  {'IMAGES':>6}  STUDY")
    for uid, images in studies.items():
        quality = model.check_study(images.values())
        advice = quality.advice
        if form == "jsonl":
            print(
                json.dumps({"study_instance_uid": uid, "paths": [*images], **quality.model_dump()})
            )
        elif form == "csv":
            met = {name: check.met for name, check in quality.checks.items()}
            row = spreadsheet_text(str(uid)), len(images), quality.grade
            views = " ".join(about.view for about in advice.views)
            table.writerow([*row, *map(met.get, STUDY_CHECKS), advice.action, views])
        else:
            grade = quality.grade or "-"
            print(f"{advice.action:10}  {grade:10}  {len(images):6}  {printable(str(uid))}")
            for about in advice.views:
                print(f"{'':12}{about.view}: {printable(' '.join(about.reasons))}")
            for image in images.values():
                unmet = [name for name, check in image.checks.items() if check.met is False]
                if image.grade not in (None, "perfect"):
                    name = printable(f"{image.laterality or ''}{image.view or 'An image'}")
                    print(f"{'':12}{name} is {image.grade}: {', '.join(unmet) or 'it is blank'}.")
            for check in quality.checks.values():
                if check.met is False:
                    print(f"{'':12}{check.evidence}")
