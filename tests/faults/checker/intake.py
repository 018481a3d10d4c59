"""Each item of the source, and each webhook that was acknowledged, has made one task."""

from collections import Counter

from faults.checker.replay import source_of


def not_taken_once(history):
    made = [task for task in history["tasks"] if source_of(task)]
    titles = Counter(task["title"] for task in made if source_of(task) != "schedule")
    webhooks = history.get("webhooks", ())
    acknowledged = {each["name"]: None for each in webhooks if each["status"] in (200, 201)}
    for name in (*history.get("items", ()), *acknowledged):
        if not titles[name]:
            yield f"{name} has no task."
    runs = Counter(task["externalId"] for task in made if source_of(task) == "schedule")
    for name, times in (titles + runs).items():
        if times > 1:
            yield f"{name} has {times} tasks."
    for name, times in Counter(each["name"] for each in webhooks if each["status"] == 201).items():
        if times > 1:
            yield f"{name} was answered {times} times with 201."
