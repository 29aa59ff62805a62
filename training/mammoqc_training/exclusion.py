"""Leaving known outliers out of training, so that the model does not learn them as normal."""

from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc_training.archive import Archive
from mammoqc_training.cache import Entry
from mammoqc_training.labels import Labels, files_of


def exclude(archive: Archive, listed: Labels) -> list[Entry]:
    """Drop the images labelled outlier and their copies, or all rows if none has a label."""
    matches = listed.match(files_of(archive))
    if not matches.rows:
        raise MammoqcError(f"no row of {listed.file} names an image of the archive")
    reviewed = any(row.label for row in listed.rows)
    unwanted = {
        entry.digest
        for entry in archive.entries
        if (row := matches.rows.get(entry.path)) and (row.label == "outlier" or not reviewed)
    }
    kept = [entry for entry in archive.entries if entry.digest not in unwanted]
    which = "labels outlier" if reviewed else "lists"
    say(f"Left out the {len(archive.entries) - len(kept)} images that {listed.file} {which}.")
    if matches.unmatched:
        count, line = len(matches.unmatched), matches.unmatched[0].line
        say(f"  {count} of its rows match no image, the first on line {line}.")
    return kept
