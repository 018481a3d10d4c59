"""What each of the doctor's checks reports."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    """How a check came out. Only FAILED makes the command fail."""

    OK = "ok"
    NOTE = "note"
    """Something could not be checked, or may be intended."""
    FAILED = "FAILED"


class CheckResult(NamedTuple):
    """One line of the doctor's report."""

    verdict: Verdict
    subject: str
    text: str
    """What the check found. For a failure, it ends with what to do."""
