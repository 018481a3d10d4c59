"""Gives a confined agent the user's settings and sign-in for its kind of agent."""

import asyncio
import errno
import json
import os
import secrets
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import msgspec
import structlog

from wipline.runtime.loops import stop
from wipline.runtime.sandbox.homes import PrivateHome

log = structlog.get_logger()

SIGN_IN_SECONDS = 0.25
"""How soon a refreshed token reaches the user's own file, and from there every other agent."""

_REFRESHED = {
    *("access_token", "refresh_token", "id_token", "last_refresh", "expiry_date"),
    *("accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"),
    *("access", "refresh", "expires"),
}


@dataclass(frozen=True)
class AgentFile:
    """A file or a folder of an agent's settings: where the user has it, and its name in a private home."""

    source: Path
    name: PurePath
    is_sign_in: bool = False
    trim: Callable[[bytes], bytes] = bytes
    """Returns what a confined agent may have of the file."""


def folders_among(files: Sequence[AgentFile]) -> Iterator[Path]:
    """Yields the folders that a sandbox must read, with the links in them that a dotfile manager makes."""
    for folder in (file.source for file in files if os.path.isdir(file.source)):
        yield folder
        yield from filter(Path.is_symlink, folder.iterdir())


@asynccontextmanager
async def given_to(home: PrivateHome, files: Sequence[AgentFile]) -> AsyncIterator[None]:
    """Puts the files in a private home as the user has them now, and keeps both sides signed in."""
    await asyncio.to_thread(_copy_settings, home, files)
    sign_ins = [_SignIn(home, file) for file in files if file.is_sign_in]
    for sign_in in sign_ins:
        await asyncio.to_thread(sign_in.exchange)
    exchanging = [asyncio.create_task(each.keep_exchanging()) for each in sign_ins if each.exists]
    try:
        yield
    finally:
        # Not in a thread, which a second cancellation could leave undone.
        for sign_in in sign_ins:
            sign_in.exchange(is_last=True)
        await stop(*exchanging)


def _copy_settings(home: PrivateHome, files: Sequence[AgentFile]) -> None:
    """Also removes what the user does not have, so that an agent cannot write settings for its next start."""
    for file in files:
        if os.path.isfile(file.source) and not file.is_sign_in:
            home.put(file.name, file.trim(file.source.read_bytes()))
        else:
            home.put(file.name, file.source if os.path.isdir(file.source) else None)


class _SignIn:
    """A log-in file and its private copy.

    A refresh token works once, so a refresh on either side must reach the other. Only tokens and their times
    come back, since such a file can also name an address to load settings from.
    """

    def __init__(self, home: PrivateHome, file: AgentFile) -> None:
        self._home = home
        self._file = file
        self._lock = threading.Lock()
        self._has_ended = self._has_warned = False
        self._given: Any = None
        """The user's file as both sides last had it."""

    @property
    def exists(self) -> bool:
        return self._given is not None

    async def keep_exchanging(self) -> None:
        while True:
            await asyncio.sleep(SIGN_IN_SECONDS)
            await asyncio.to_thread(self.exchange)

    def exchange(self, *, is_last: bool = False) -> None:
        """Brings each side up to date. The last exchange also removes the private copy."""
        with self._lock:
            try:
                if not self._has_ended:
                    self._exchange()
                if is_last:
                    self._home.put(self._file.name, None)
            except OSError as error:
                if not self._has_warned:
                    log.warning(
                        "A sign-in could not be copied", file=str(self._file.source), reason=str(error)
                    )
                self._has_warned = True
            self._has_ended |= is_last

    def _exchange(self) -> None:
        text = self._file.source.read_bytes() if os.path.isfile(self._file.source) else None
        users = _parsed(text)
        if text is not None and users is None:
            # It is half written, and is read again next time.
            return
        merged = _with_refreshed_tokens(users, self._given, _parsed(self._home.read(self._file.name)))
        if merged != users:
            _replace(self._file.source.resolve(), text := json.dumps(merged, indent=2).encode())
        if users != self._given:
            self._home.put(self._file.name, text)
        self._given = merged


def _parsed(text: bytes | None) -> Any:
    try:
        return msgspec.json.decode(text or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _with_refreshed_tokens(users: Any, given: Any, private: Any, key: str = "") -> Any:
    """Returns the user's log-in with each token that the agent has changed and the user has not."""
    if isinstance(users, dict) and isinstance(given, dict) and isinstance(private, dict):
        return {
            key: _with_refreshed_tokens(users[key], given.get(key), private.get(key), key) for key in users
        }
    is_a_token = key in _REFRESHED and private and isinstance(private, str | int | float)
    is_alike = isinstance(users, str) == isinstance(private, str)
    return private if is_a_token and is_alike and users == given else users


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as opened:
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        os.replace(draft, file)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        # A file that is mounted by itself, as in a container, can only be written in place.
        if error.errno not in (errno.EBUSY, errno.EROFS, errno.EACCES):
            raise
        file.write_bytes(content)
