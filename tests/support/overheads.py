"""Takes out of the tests' own process the costs that every test would pay, and none is about."""

import asyncio
import compileall
import gc
import os
import sys
from functools import cache
from types import SimpleNamespace

import httpx2
import pytest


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


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests wait for other processes and for timers, so one worker for each core would leave some idle."""
    return (os.cpu_count() or 1) + 1
