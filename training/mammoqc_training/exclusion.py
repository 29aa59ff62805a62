"""Leaving known outliers out of training, so that the model does not learn them as normal."""

from mammoqc.progress import say
from mammoqc_training.archive import Archive
from mammoqc_training.cache import Entry
from mammoqc_training.labels import Labels, match_archive


def exclude(archive: Archive, listed: Labels) -> list[Entry]:
    """Drop the images labelled outlier and their copies, or all rows if none has a label."""
    rows = match_archive(archive, listed)
    reviewed = any(row.label for row in listed.rows)
    unwanted = {
        entry.digest
        for entry in archive.entries
        if (row := rows.get(entry.path)) and (row.label == "outlier" or not reviewed)
    }
    kept = [entry for entry in archive.entries if entry.digest not in unwanted]
    which = "labels outlier" if reviewed else "lists"
    say(f"Left out the {len(archive.entries) - len(kept)} images that {listed.file} {which}.")
    return kept
