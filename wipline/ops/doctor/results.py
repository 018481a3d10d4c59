from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    """Something could not be checked, or may be meant."""
    FAILED = "FAILED"


class CheckResult(NamedTuple):
    verdict: Verdict
    subject: str
    text: str
    """For a failure, it ends with what to do."""
