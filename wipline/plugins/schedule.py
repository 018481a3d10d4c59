"""The `schedule` watcher: a task at the times of a cron expression."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from wipline.plugins import Checkpoint, PollAgain, PollContext, Report, Watcher, WorkItem, hookimpl


def _cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        fault = str(error) or "That time never comes"
        raise ValueError(f"{fault}. Give five fields, such as 0 9 * * MON-FRI") from None
    return expression


# Listing the zones reads the disk, and a watch's settings are parsed whenever it is shown.
@lru_cache(256)
def _zone(name: str) -> str:
    for known in available_timezones():
        if known.casefold() == name.strip().casefold():
            return known
    raise ValueError("there is no such time zone. Give one such as Europe/Berlin")


class ScheduleSettings(BaseModel, frozen=True):
    cron: Annotated[str, AfterValidator(_cron)] = Field(
        description="Minute, hour, day, month and weekday, such as 0 9 * * MON-FRI."
    )
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400)] = Field(
        description="The title of each task. The time is added to it."
    )
    description: str = Field(default="", description="What is to be done.")
    time_zone: Annotated[str, AfterValidator(_zone)] = Field(
        default="UTC", description="Such as Europe/Berlin."
    )


class ScheduleWatcher(Watcher[ScheduleSettings]):
    kind = "schedule"
    settings_type = ScheduleSettings
    facts = ("schedule.time",)
    named_by = ("title",)

    def now(self) -> datetime:
        return datetime.now(UTC)

    def next_run(self, settings: ScheduleSettings) -> datetime | None:
        return next(CronSim(settings.cron, self.now().astimezone(ZoneInfo(settings.time_zone))), None)

    async def poll(self, settings: ScheduleSettings, context: PollContext) -> AsyncIterator[Report]:
        now = self.now().astimezone(ZoneInfo(settings.time_zone))
        # Only the latest time counts, so however many were missed, one task is made.
        latest = next(CronSim(settings.cron, now, reverse=True), None)
        # A checkpoint in the future came from a clock that was fast.
        if context.place is None or context.place > now.timestamp():
            yield Checkpoint(now.timestamp())
        elif latest and latest.timestamp() > context.place:
            yield WorkItem(
                external_id=f"schedule:{context.watch_id}:{latest.timestamp():.0f}",
                title=f"{settings.title} ({latest:%Y-%m-%d %H:%M})",
                description=settings.description,
                trusted=True,
                facts={"schedule.time": latest.isoformat()},
            )
            yield Checkpoint(latest.timestamp())
        if coming := next(CronSim(settings.cron, now), None):
            yield PollAgain(coming.timestamp() - now.timestamp() + 1)


@hookimpl
def wipline_watchers() -> list[Watcher[Any]]:
    return [ScheduleWatcher()]
