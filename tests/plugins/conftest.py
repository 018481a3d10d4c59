import pytest

from support.git import PrivateRemote, git, new_repository
from wipline.plugins import Checkout
from wipline.runtime.sandbox.host import Sandboxes


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work"


@pytest.fixture
def remote(tmp_path):
    with PrivateRemote(tmp_path / "remote") as remote:
        yield remote


@pytest.fixture
def local(tmp_path):
    """A user's repository that has no remote."""
    return Checkout(repository_id="local", path=new_repository(tmp_path / "local"))


@pytest.fixture
def users(remote):
    """A user's repository whose origin is `remote`."""
    git(remote.author, "fetch", "origin")
    return Checkout(repository_id="users", path=remote.author)


@pytest.fixture
def user_config(tmp_path, monkeypatch):
    """Sets a value in the global git configuration of the server's user."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    return lambda key, value: git(tmp_path, "config", "--file", "config", key, value)


@pytest.fixture
async def bubblewrap(work):
    sandboxes = Sandboxes([work])
    if problem := await sandboxes.problem():
        pytest.skip(problem)
    return await sandboxes.for_folder(None)
