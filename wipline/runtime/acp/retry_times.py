"""Finds when to try again in the words of a quota error."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

MAX_SECONDS = 35 * 86_400
"""The longest wait that is believed. No quota lasts longer than a month, so a later time was misread."""

_NUMBER = r"\d{1,13}(?:\.\d+)?"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_AMOUNT = rf"({_NUMBER}) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)(?![a-z])"
_AGAIN = r"(?:try again|retry|resets?)"

_DURATION = re.compile(rf"(?:{_AGAIN} (?:in|after) |retry_?delay\W+)((?:{_AMOUNT}(?:,? and |, | )?)+)", re.I)
_SECONDS = re.compile(rf"(?:retry[-_ ]?after(?:_?seconds)?|resets_?in_?seconds)\W+({_NUMBER})(?![\d-])", re.I)
_EPOCH = re.compile(r"(?:limit reached\||resets?_?at\W+)(\d{10})(?:\d{3})?\b", re.I)
_TIMESTAMP = re.compile(rf"{_AGAIN}[-_ ]?(?:at|after)\W+(\d{{4}}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))", re.I)
_CLOCK = re.compile(
    rf"{_AGAIN} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)


def seconds_until_retry(text: str, now: datetime) -> float | None:
    """Returns the wait that an error's text gives, if any. A time of day with no zone is in that of `now`."""
    with suppress(ValueError, KeyError, OSError):
        seconds = _find(text, now)
        if seconds is not None and 0 < seconds <= MAX_SECONDS:
            return seconds
    return None


def _find(text: str, now: datetime) -> float | None:
    if found := _DURATION.search(text):
        amounts = re.findall(_AMOUNT, found[1].lower())
        return sum(float(number) * _SECONDS_IN[unit if unit == "ms" else unit[0]] for number, unit in amounts)
    if found := _SECONDS.search(text):
        return float(found[1])
    if found := _EPOCH.search(text):
        return int(found[1]) - now.timestamp()
    if found := _TIMESTAMP.search(text):
        return datetime.fromisoformat(found[1]).timestamp() - now.timestamp()
    if found := _CLOCK.search(text):
        return _next_time(found, now).timestamp() - now.timestamp()
    return None


def _next_time(clock: re.Match[str], now: datetime) -> datetime:
    if clock["zone"]:
        now = now.astimezone(ZoneInfo(clock["zone"]))
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    time = now.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["month"]:
        time = time.replace(month=_MONTHS.index(clock["month"].lower()) + 1, day=int(clock["day"]))
        return time if time > now else time.replace(year=time.year + 1)
    # A quota that was due to reset a moment ago is late, not a day away.
    return time if time > now - timedelta(minutes=10) else time + timedelta(days=1)
