"""Stand-ins for the services that built-in watchers poll. Each module has a `StandIn` for the contract."""

import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack

import httpx2

from wipline.plugins.testing import local_service

WAIT_SECONDS = 600
"""For how long a stand-in says that its rate limit lasts."""


class Source(ABC):
    """What the contract needs. As a context manager, it serves at its `url`."""

    kind: str
    settings: dict
    page_size: int
    """How many items the watcher asks for at a time."""
    secret = "the-stand-ins-secret"
    sign_in = ()
    """More fields for `connectionCreate`."""

    @abstractmethod
    def add(self, count):
        """Opens items that the watch's settings match, each with a `title` of its own. Answers with them."""

    @abstractmethod
    def close(self, item):
        """As the service does it: usually the item just leaves the list."""

    @abstractmethod
    def hide(self, item):
        """Takes it off the list without closing it, as losing its label or its assignee would."""

    @abstractmethod
    def fail_after_pages(self, count):
        """Serves that many more pages of the list, and then answers 500 until `recover`."""

    @abstractmethod
    def limit_rate(self):
        """Answers in the service's own way, with a wait of WAIT_SECONDS, until `recover`."""

    @abstractmethod
    def recover(self): ...

    @abstractmethod
    def withhold(self, item):
        """Has the service answer with an error for this item, and as usual for the others."""

    def put_an_empty_page_first(self):
        """For a service whose list can have an empty page that is not its last. Answers whether it is one."""
        return False


class HttpSource(Source):
    """Does the serving and the failing. A subclass answers requests."""

    def __init__(self, node_modules):
        self.node_modules = node_modules
        self.requests = []
        self._lock = threading.Lock()
        self.recover()

    def __enter__(self):
        self._stack = ExitStack()
        self.url = self._stack.enter_context(local_service(self._serve))
        return self

    def __exit__(self, *_):
        self._stack.close()

    @abstractmethod
    def answer(self, request): ...

    @abstractmethod
    def is_for_a_page(self, request): ...

    @abstractmethod
    def rate_limited(self): ...

    def fail_after_pages(self, count):
        self._pages_left = count

    def limit_rate(self):
        self._is_limited = True

    def recover(self):
        self._pages_left, self._is_limited = None, False

    def _serve(self, request):
        with self._lock:
            self.requests.append(request)
            if self._is_limited:
                return self.rate_limited()
            if self._pages_left is not None and self.is_for_a_page(request):
                if not self._pages_left:
                    return httpx2.Response(500, text="<html>Server Error</html>")
                self._pages_left -= 1
            return self.answer(request)
