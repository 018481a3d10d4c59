"""Defines the scalars DateTime and Cursor. Inside the server, a time is microseconds since 1970."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NewType

import strawberry
from graphql import GraphQLError

DateTime = NewType("DateTime", int)
Cursor = NewType("Cursor", str)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTES = [f"T{hour:02}:{minute:02}:" for hour in range(24) for minute in range(60)]


def micros_of(text: object) -> int:
    """Reads an ISO 8601 time as microseconds since 1970. With no offset, it is in UTC."""
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        raise GraphQLError("Write a time as ISO 8601, such as 2027-01-31T09:00Z or 2027-01-31.") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def iso_8601(micros: int) -> str:
    """Writes a time in UTC. With `datetime`, a card's two times took as long as all the rest of it."""
    day, minute = divmod(micros // 60_000_000, 1_440)
    # The leading 1 keeps the zeros, and is quicker than a format.
    digits = str(100_000_000 + micros % 60_000_000)
    return f"{_date_of(day)}{_MINUTES[minute]}{digits[1:3]}.{digits[3:]}+00:00"


@lru_cache(maxsize=4_096)
def _date_of(day: int) -> str:
    return (_EPOCH + timedelta(days=day)).date().isoformat()


SCALARS: dict[object, Any] = {
    DateTime: strawberry.scalar(
        name="DateTime",
        description="A time as ISO 8601. It is in UTC unless it names an offset.",
        serialize=iso_8601,
        parse_value=micros_of,
    ),
    Cursor: strawberry.scalar(
        name="Cursor", description="An opaque position in a workspace's event log.", parse_value=str
    ),
}
