import pytest

from support.git import new_repository

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def test_a_repository_is_added_changed_and_cleared(user, board):
    project = new_repository(user.folder / "project")
    assert "no folder" in await user.is_refused("repository create shop missing")
    assert "no folder" in await user.is_refused("repository create shop ~no-such-user/project")

    made = await user.reads(
        "repository create shop project --local-base --copy-file .env --branch-template a/{{id}}"
    )
    changed = await user.reads("repository update shop --remote-base --copy-file '' --branch-template ''")

    settings = ("path", "localBase", "copyFiles", "branchTemplate")
    assert [made[each] for each in settings] == [str(project), True, [".env"], "a/{{id}}"]
    assert [changed[each] for each in settings] == [str(project), False, [], None]
    moved = await user.reads(f"repository update shop --location {project.as_uri()}")
    assert (moved["path"], moved["url"]) == (None, project.as_uri())
