"""Sorts what a watcher yields into the domain's terms."""

import json
from dataclasses import dataclass, field

import msgspec

from wipline import plugins
from wipline.domain.model.items import Feedback, Item, News, PullRequestEnd, StandingFeedback
from wipline.plugins import Checkpoint, Closed, PullRequestEnded, WorkItem

REPORTS_PER_COMMAND = 500


@dataclass
class Batch:
    items: list[Item] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    checkpoint_json: str | None = None
    problems: list[str] = field(default_factory=list)

    @property
    def is_ready(self) -> bool:
        return self.checkpoint_json is not None or len(self.items) + len(self.news) >= REPORTS_PER_COMMAND

    def add(self, report: object) -> None:
        try:
            if isinstance(report, WorkItem | Closed):
                fields = vars(report) | {"closed": isinstance(report, Closed)}
                self.items.append(msgspec.convert(fields, Item, from_attributes=True))
            elif isinstance(report, plugins.Feedback):
                self.news.append(msgspec.convert(vars(report), Feedback))
            elif isinstance(report, plugins.StandingFeedback):
                self.news.append(msgspec.convert(vars(report), StandingFeedback))
            elif isinstance(report, PullRequestEnded):
                self.news.append(msgspec.convert(vars(report), PullRequestEnd))
            elif isinstance(report, Checkpoint):
                self.checkpoint_json = json.dumps(report.value)
            else:
                self.problems.append(f"The watcher yielded a {type(report).__name__}, which is not a report.")
        except msgspec.ValidationError as error:
            self.problems.append(f"Item {next(iter(vars(report).values()))!r}: {error}.")
