"""`mammoqc audit` and `mammoqc audit-merge`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc_cli.models import ModelOption, RulesOption

KEEP = (
    "outcome = 'pass' AND view_label IS NOT FALSE AND NOT extra_copy "
    "AND NOT copy_across_patients AND NOT copy_across_splits"
)
KeepOption = Annotated[
    str, Option(envvar="MAMMOQC_KEEP", help="Which files to keep: SQL over the table's columns.")
]
commands = Typer()


@commands.command()
def audit(
    sources: Annotated[
        list[str],
        Argument(help="Folders, files, zip or tar archives, s3:// prefixes, lists of paths, or -."),
    ],
    out: Annotated[Path, Option(help="The folder to write, or to go on with.")],
    shard: Annotated[
        str | None, Option(metavar="K/N", help="Do one of N parts. Then run audit-merge.")
    ] = None,
    model: ModelOption = None,
    rules: RulesOption = None,
    provider: Annotated[Literal["cpu", "cuda"], Option(envvar="MAMMOQC_PROVIDER")] = "cpu",
    keep: KeepOption = KEEP,
    path_column: Annotated[str | None, Option(help="Of a CSV source; `path` if unset.")] = None,
    patient_column: Annotated[str | None, Option(help="Names each file's patient.")] = None,
    split_column: Annotated[str | None, Option(help="Names each file's split.")] = None,
    patient_pattern: Annotated[
        str | None, Option(help="A regular expression that finds the patient in a path.")
    ] = None,
    split_pattern: Annotated[
        str | None, Option(help="Finds the split in a path, such as '/(train|test)/'.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Erase the stored results of files that are gone.")
    ] = False,
) -> None:
    """Check a whole archive: a table, its copies and leaks, and a report. Run again to resume."""
    # First, so that an install without the `audit` extra is told of that one.
    from mammoqc_training.audit.merging import check_policy, merge  # isort: skip
    from mammoqc_training.audit.lists import Naming
    from mammoqc_training.audit.scoring import score_shard
    from mammoqc_training.audit.shard import Shard

    if shard and keep != KEEP:
        raise MammoqcError("a shard writes no table, so give --keep to audit-merge")
    check_policy(keep)
    part = Shard.parse(shard) if shard else Shard()
    patterns = _compile(patient_pattern), _compile(split_pattern)
    naming = Naming(path_column, patient_column, split_column, *patterns)
    loaded = mammoqc.load(model, provider=provider, rules=rules)
    score_shard(sources, out, loaded, part, naming, prune=prune)
    if shard:
        say(f"Shard {part} is finished. When all are, run: mammoqc audit-merge {out}")
    else:
        merge([out], out, keep)


@commands.command()
def audit_merge(
    folders: Annotated[
        list[Path], Argument(help="Where the shards wrote: one folder, or several.")
    ],
    out: Annotated[Path | None, Option(help="Where to write; the first folder if unset.")] = None,
    keep: KeepOption = KEEP,
) -> None:
    """Make the tables and the report from an audit's finished shards. It reads no image."""
    from mammoqc_training.audit.merging import check_policy, merge

    check_policy(keep)
    merge(folders, out or folders[0], keep)


def _compile(pattern: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except re.error as error:
        raise MammoqcError(f"{pattern} is no regular expression: {error}") from None
