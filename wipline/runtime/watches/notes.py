"""Collects what a person should know about a poll that did not fail."""

from wipline import plugins
from wipline.domain.core import limits
from wipline.domain.model.items import Feedback, trusts
from wipline.domain.model.watches import Connection, Watch
from wipline.runtime.secrets import masked

MOST_NOTES = 10
LONGEST_NOTE = 1000
AUTHORS_NAMED = 5


class Notes:
    def __init__(self, watch: Watch, connection: Connection | None) -> None:
        self._watch = watch
        self._connection = connection
        self._texts: list[str] = []
        self._untrusted: set[str] = set()

    def add(self, text: str) -> None:
        text = self._shown(str(text))
        if text and text not in self._texts and len(self._texts) < MOST_NOTES:
            self._texts.append(text)

    def look_at(self, report: object) -> None:
        """Remembers the author of feedback that the watch drops, since no task would show that."""
        if isinstance(report, plugins.Feedback):
            author = str(report.author or "")
            if not trusts(self._watch, Feedback("", "", "", author, report.trusted)):
                self._untrusted.add(author or "an unknown author")

    def all(self) -> tuple[str, ...]:
        if not (authors := sorted(self._untrusted)):
            return tuple(self._texts)
        more = f" and {len(authors) - AUTHORS_NAMED:,} more" if authors[AUTHORS_NAMED:] else ""
        dropped = (
            f"Feedback by {', '.join(authors[:AUTHORS_NAMED])}{more} is dropped, since the source does not "
            "vouch for them. To have agents read it, name them as the watch's trusted authors."
        )
        return (*self._texts, self._shown(dropped))

    def _shown(self, text: str) -> str:
        return limits.cut(" ".join(masked(text, self._connection).split()), LONGEST_NOTE)
