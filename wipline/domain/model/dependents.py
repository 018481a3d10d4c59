"""What a delete would affect, in sentences. The board's catalogues translate these texts."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from wipline.domain.core import limits

MOST_NAMED = 5
LONGEST_NAME = 80


def N_(text: str) -> str:
    """Marks a text for Babel's extractor, which knows this name."""
    return text


class Obstacle(Enum):
    """A use of a row that refuses its delete, with what to do."""

    DEFAULT_PROFILE = N_("It is the default profile of %(names)s. Choose another default, or none.")
    WORKFLOWS = N_("Workflows use it: %(names)s. Choose another there.")
    STEPS = N_("Steps use it: %(names)s. Choose another there.")
    WATCHES = N_("Watches use it: %(names)s. Choose another there, or delete them.")
    PROFILES = N_("Agent profiles use it: %(names)s. Choose another there.")
    REPOSITORIES = N_("Repositories use it: %(names)s. Choose another there.")
    TASKS_IN_REPOSITORY = N_(
        "Tasks work in it: %(names)s. Archive them, or give those that have not started another repository."
    )
    FOLDERS = N_("Folders were made from it: %(names)s. Archive their tasks, and wait for the clean-up.")
    TASKS_AT_WORK = N_("Tasks run with it, or are about to: %(names)s. Let them finish, or archive them.")
    SESSIONS = N_("Tasks' sessions run in it: %(names)s. Archive them.")
    FEEDING_WATCHES = N_(
        "Watches send tasks to it: %(names)s. "
        "Name another step of this workflow for its tasks, and they will send them there."
    )
    MOVING_STEPS = N_(
        "Steps move tasks to it: %(names)s. "
        "Change those moves, or name a third step of this workflow for its tasks, and they will lead there."
    )


class Effect(Enum):
    """What a delete does to the rows that it leaves, or takes along."""

    ARCHIVED_TASKS = N_(
        "Archived tasks name it: %(names)s. To go on, they will need a new one of this name, or another."
    )
    IDLE_SESSIONS = N_(
        "Tasks have had turns with it: %(names)s. Their next goes to their step's profile, or the default."
    )
    ARCHIVED_SESSIONS = N_(
        "Archived tasks ran in it: %(names)s. To go on, they must be started with another."
    )
    PULLING_STEPS = N_("Steps pull from it, and will have no feeder: %(names)s.")
    BACK_PRESSURE = N_("Steps will lose their back-pressure: %(names)s.")
    NEIGHBOURS = N_("Steps move tasks to it as their next or previous step, and will skip it: %(names)s.")
    PARKED_TASKS = N_("Tasks wait for it in its feeder, and will be held there: %(names)s.")
    START = N_("New tasks start in it, and will start in %(names)s.")
    WATCHES = N_("Its watches are deleted with it: %(names)s.")
    BLOCKED_TASKS = N_("Tasks of other workflows wait for its tasks, and will stop waiting: %(names)s.")
    SUBTASKS = N_("Subtasks in other workflows will lose their parent: %(names)s.")
    FOLDERS = N_(
        "Tasks' folders are removed: %(names)s. Any with work that is nowhere else are kept, and listed."
    )


class Dependents(NamedTuple):
    """Some rows that depend on another in the same way."""

    sentence: Obstacle | Effect
    names: str
    """The first few of their names, and how many more there are."""

    @classmethod
    def named(cls, sentence: Obstacle | Effect, names: Sequence[str]) -> list["Dependents"]:
        """Returns one entry for these names, or none if there are none."""
        listed = ", ".join(limits.cut(name, LONGEST_NAME) for name in names[:MOST_NAMED])
        more = f" (+{len(names) - MOST_NAMED:,})" if len(names) > MOST_NAMED else ""
        return [cls(sentence, listed + more)] if names else []

    @property
    def blocks(self) -> bool:
        return isinstance(self.sentence, Obstacle)

    @property
    def message(self) -> str:
        return str(self.sentence.value % {"names": self.names})
