"""The board as the event log tells it. Counts are made from the tasks, never taken from the server."""


class Board:
    def __init__(self):
        self.steps = {}
        self.cards = {}
        self.states = {}
        self.cap = 0

    def apply(self, event):
        if step := event.get("step"):
            self.steps[step["id"]] = step
        elif task := event.get("task"):
            self.cards[task["id"]] = task
            if task["archivedAt"]:
                del self.cards[task["id"]]
        elif session := event.get("session"):
            self.states[session["id"]] = session["state"]
            if session["state"] == "ENDED":
                del self.states[session["id"]]
        elif profile := event.get("agentProfile"):
            self.cap = profile["maxConcurrentSessions"]

    def admitted(self, step_id):
        return sum(slot_of(card) == step_id for card in self.cards.values())

    def queued(self, step_id):
        return sum(card["queuedForStepId"] == step_id for card in self.cards.values())

    def turns_in_progress(self):
        return sum(map(is_busy, self.states.values()))


def slot_of(task):
    """The step whose slot it holds."""
    return task["workflowStepId"] if task and task["wipAdmitted"] else None


def source_of(task):
    """The kind of watch that made it, or an empty text."""
    return (task["externalId"] or "").partition(":")[0]


def is_busy(state):
    return state in ("STARTING", "RUNNING", "CANCELLING")


def number_of(event):
    return int(event["cursor"].rpartition(".")[2])


def final_board(log):
    board = Board()
    for event in log:
        board.apply(event)
    return board
