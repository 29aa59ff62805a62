"""A stored study's progress and advice. They are worked out when read, so they are never stale."""

from collections.abc import Sequence
from typing import get_args

from mammoqc.advice.base import Decisions
from mammoqc.advice.progress import StudyProgress, study_progress
from mammoqc.checks.rules import Rules
from mammoqc.mammogram import Variant
from mammoqc.result import Result
from mammoqc_service.store import images
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies import decisions
from mammoqc_service.studies.members import Member, members_of


def progress_of(tx: Transaction, uid: str, rules: Rules) -> StudyProgress:
    found, members = images.of_study(tx, uid), members_of(tx, uid)
    return progress_among(members, found, decisions.of_study(tx, uid), rules)


def progress_among(
    members: Sequence[Member], results: Sequence[Result], decided: Decisions, rules: Rules
) -> StudyProgress:
    """Of these members alone. A backfill's order of arrival says nothing of the order of taking."""
    by_id = {result.id: result for result in results}
    own = [_with_variant(by_id[member.id], member) for member in members if member.id in by_id]
    live = not any(member.backfill for member in members)
    return study_progress(own, rules, decided, in_order=live)


def _with_variant(result: Result, member: Member) -> Result:
    """An image that waits has no result to say it, and 0.2.0 kept it out of results."""
    if result.variant is None and member.variant in get_args(Variant):
        return result.model_copy(update={"variant": member.variant})
    return result
