"""Takes out of the tests' own process the costs that every test would pay, and none is about."""

import asyncio
import compileall
import gc
import os
import sys
from copy import deepcopy
from functools import cache
from types import SimpleNamespace

import httpx2
import pytest
import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.util import LRUCache, immutabledict

from support.sharing import can_share
from wipline.domain.core.storage import sqlite
from wipline.internals import graphql_core


def pytest_sessionstart(session):
    # Or each worker would compile the tests, and each command in a new environment all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    if not hasattr(session.config, "workerinput"):
        # A confined process cannot write what it compiles.
        compileall.compile_dir(session.config.rootpath / "wipline", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected lives to the end, so the garbage collector need not go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _short_uvicorn_pauses():
    """It sleeps a tenth of a second twice in each stop, which is longer than most tests take."""

    def sleep(seconds):
        return asyncio.sleep(seconds / 10)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uvicorn.server.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
        yield


@pytest.fixture(scope="session", autouse=True)
def _certificates_read_once():
    """Each poll has a new HTTP client, which would parse all of the system's certificates again."""

    @cache
    def context_for(_certificates, **options):
        return httpx2.create_ssl_context(**options)

    def create_ssl_context(**options):
        return context_for((os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")), **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("httpx2._transports.default.create_ssl_context", create_ssl_context)
        yield


class _CompiledStatements(LRUCache):
    """SQLAlchemy's keys begin with an engine's own dialect. These begin with its kind."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, compiled):
        super().__setitem__((type(key[0]), *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def _statements_compiled_once():
    """Each server has a new engine, which would compile the same statements again."""
    options = immutabledict(compiled_cache=_CompiledStatements(2_000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sa.Engine, "_execution_options", options)
        yield


@pytest.fixture(scope="session", autouse=True)
def _settings_described_once():
    """Each server loads the plugins, and would work out the schemas of their settings again."""

    @cache
    def adapter_of(settings_type):
        adapter = TypeAdapter(settings_type)
        schema = adapter.json_schema()
        return SimpleNamespace(validate_python=adapter.validate_python, json_schema=lambda: deepcopy(schema))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wipline.plugins.registry.TypeAdapter", adapter_of)
        yield


@pytest.fixture(scope="session", autouse=True)
def _valid_documents_validated_once():
    """Each server would validate the tests' usual documents again."""
    validate, valid = graphql_core.validate, set()

    def validate_if_new(schema, document, *limits):
        text = document.loc.source.body
        if (schema, text, limits) in valid:
            return []
        errors = validate(schema, document, *limits)
        if not errors and len(text) < 1_000 and len(valid) < 2_000:
            valid.add((schema, text, limits))
        return errors

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphql_core, "validate", validate_if_new)
        yield


@pytest.fixture(scope="session", autouse=True)
def _sqlite_not_synced():
    """As with the tests' PostgreSQL, only a crash of the machine would show it."""
    configure = sqlite._configure

    def configure_unsynced(connection, record):
        configure(connection, record)
        connection.execute("PRAGMA synchronous = OFF")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite, "_configure", configure_unsynced)
        yield


def pytest_collection_modifyitems(items):
    """Puts the tests that can share a server together, since each of the others stops it.

    They go last because they are short, which lets the workers end together.
    """
    items.sort(key=lambda item: can_share(item.fixturenames))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests wait for other processes and for timers, so one worker for each core would leave some idle."""
    return (os.cpu_count() or 1) + 1
