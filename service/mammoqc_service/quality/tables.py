"""The tables of the quality programme. `counting` keeps the first two in step with the images."""

import sqlalchemy as sa

from mammoqc_service.quality.kinds import GROUPINGS
from mammoqc_service.store.schema import Moment, Serial, image_key, index_where_set, metadata


def _text(*names: str, primary_key: bool = False) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False, primary_key=primary_key) for name in names]


# What each image, and each study, adds to the figures. A study's row names its first image.
entries = sa.Table(
    "quality_entries",
    metadata,
    image_key(),
    *_text("subject", primary_key=True),
    sa.Column("day", sa.Date, nullable=False),  # of acquisition
    *_text(*GROUPINGS),  # the operator as the header spells it; a study's view is empty
    *_text("counts"),  # a JSON object, with the keys that `measures` reads
    sa.Column("sampled", sa.Boolean),  # set only for a study that was drawn for review
    index_where_set("sampled", "day"),
    sa.Index(None, "subject", "day", "image"),
    *(sa.Index(None, "subject", name, "day", "image") for name in ("operator", "site", "device")),
)

# The sums of the entries by day, month, quarter and year, so that no figure reads the images.
sums = sa.Table(
    "quality_sums",
    metadata,
    *_text("span", "level", primary_key=True),  # `totals.LEVELS` names the levels
    sa.Column("first", sa.Date, primary_key=True),
    *_text(*GROUPINGS, primary_key=True),
    *_text("counts"),
)

spellings = sa.Table(
    "operator_spellings", metadata, *_text("spelling", primary_key=True), *_text("operator")
)

# Whose figures a token or user with the scope `own` may see.
sign_ins = sa.Table(
    "operator_sign_ins", metadata, *_text("sign_in", primary_key=True), *_text("operator")
)

# Each is appended, and none is changed. That of a study's own checks names one of its images.
assessments = sa.Table(
    "assessments",
    metadata,
    image_key(),
    *_text("subject", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    *_text("reviewer"),
    sa.Column("assessed_at", Moment, nullable=False),
    sa.Column("shown", sa.JSON, nullable=False),
    sa.Column("answers", sa.JSON(none_as_null=True)),  # null withdraws the assessment before it
    sa.Column("grade_given", sa.Boolean, nullable=False),
    sa.Column("note", sa.Text),
)

# The images of the studies that were drawn for review.
sampled = sa.Table(
    "sampled_images",
    metadata,
    image_key(),
    sa.Column("drawn_at", Moment, nullable=False),
    *_text("drawn_by"),
)

actions = sa.Table(
    "quality_actions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    *_text("kind", "text", "author"),
    sa.Column("day", sa.Date, nullable=False, index=True),
    *(sa.Column(name, sa.Text) for name in ("operator", "site", "device", "measure")),
    sa.Column("recorded_at", Moment, nullable=False),
    sa.Column("acknowledged_at", Moment),
    sa.Column("outcome", sa.Text),
    sa.Column("closed_by", sa.Text),
    sa.Column("closed_at", Moment),
    sqlite_autoincrement=True,
)

sign_offs = sa.Table(
    "sign_offs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("since", sa.Date, nullable=False),
    sa.Column("until", sa.Date, nullable=False),
    sa.Column("site", sa.Text),
    *_text("signer", "statement", "digest"),
    sa.Column("signed_at", Moment, nullable=False),
    sqlite_autoincrement=True,
)
