"""Answers that several checks give."""

from mammoqc.checks.base import Answer

NO_BREAST = Answer(None, "No breast is seen.")
NO_NIPPLE = Answer(None, "The nipple was not found.")
NO_MUSCLE = Answer(None, "The muscle was not found.")
BEHIND_IMPLANT = Answer(None, "An implant hides the back of the breast.")
