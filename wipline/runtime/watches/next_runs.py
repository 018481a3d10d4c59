"""Says when a watch that goes by the clock next makes a task."""

import structlog

from wipline.domain.core.ids import SECOND, Micros
from wipline.domain.model.watches import Watch
from wipline.plugins.registry import Plugins, implements

log = structlog.get_logger()


def next_run_at(plugins: Plugins, watch: Watch) -> Micros | None:
    """Returns the time of a watch's next run. One that is paused, or whose watcher cannot say, has none."""
    kind = plugins.watchers.get(watch.kind)
    if watch.paused or not (kind and implements(kind.plugin, "next_run")):
        return None
    try:
        coming = kind.plugin.next_run(kind.parse_settings(watch.settings))
        return int(coming.timestamp() * SECOND) if coming else None
    except Exception:
        # A faulty plugin must not take the list of watches with it.
        log.exception("A watcher failed to say its next run", watch=watch.id, kind=watch.kind)
        return None
