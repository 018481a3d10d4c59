"""Gives a confined agent the user's settings and sign-in for its kind of agent."""

import asyncio
import json
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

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
        sign_in.exchange()
    exchanging = [asyncio.create_task(each.keep_exchanging()) for each in sign_ins if each.exists]
    try:
        yield
    finally:
        for sign_in in sign_ins:
            sign_in.end()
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
        self._given: Any = None

    @property
    def exists(self) -> bool:
        return self._given is not None

    async def keep_exchanging(self) -> None:
        while True:
            await asyncio.sleep(SIGN_IN_SECONDS)
            self.exchange()

    def exchange(self) -> None:
        # A file that is half written is read again next time.
        try:
            with suppress(ValueError, RecursionError):
                self._exchange()
        except OSError as error:
            log.warning("A sign-in could not be copied", file=str(self._file.source), reason=str(error))

    def end(self) -> None:
        self.exchange()
        with suppress(OSError):
            self._home.put(self._file.name, None)

    def _exchange(self) -> None:
        text = self._file.source.read_bytes() if os.path.isfile(self._file.source) else None
        users = None if text is None else json.loads(text)
        if users != self._given:
            self._home.put(self._file.name, text)
            self._given = users
        elif users and (private := self._home.read(self._file.name)):
            refreshed = _with_tokens_of(users, json.loads(private))
            if refreshed != users:
                _replace(self._file.source.resolve(), json.dumps(refreshed, indent=2, allow_nan=False))
                self._given = refreshed


def _with_tokens_of(users: Any, private: Any, key: str = "") -> Any:
    if isinstance(users, dict) and isinstance(private, dict):
        return {key: _with_tokens_of(value, private.get(key), key) for key, value in users.items()}
    is_a_token = key in _REFRESHED and private and isinstance(private, str | int | float)
    return private if is_a_token and isinstance(users, str) == isinstance(private, str) else users


def _replace(file: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=file.parent, prefix=f".{file.name}.", delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, file)
