import pytest

from support.actions import Notes
from support.merging import Merging


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def published(request, cluster):
    """GitHub's schema and examples from npm, on PostgreSQL. The run on SQLite needs no Node.js."""
    return cluster and request.getfixturevalue("node_modules")


@pytest.fixture
def plugins(request):
    return [request.getfixturevalue("notes")] if "notes" in request.fixturenames else []


@pytest.fixture
def merging(board, agents):
    return Merging(board, agents)
