import pytest


@pytest.fixture
def cluster():
    """What a sandbox does is the same on both databases."""
    return
