"""Finds out whether the token can tell an organization's members from outsiders."""

from wipline.plugins.github.api import Forbidden, GitHub, Json
from wipline.plugins.github.scope import owner_of

REPOSITORY = "nameWithOwner isInOrganization isPrivate viewerPermission"
MEMBERS = """query($login: String!) {
  organization(login: $login) { viewerIsAMember membersWithRole(first: 1) { totalCount } }
}"""


class Members:
    """The organizations that have been asked about during one poll."""

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._asked: set[str] = set()

    async def note_if_hidden(self, repository: Json) -> None:
        """Notes it if the token cannot see who belongs to a repository, which selects `REPOSITORY`."""
        owner, permission = owner_of(repository["nameWithOwner"]), repository["viewerPermission"]
        # A visitor to a public repository has no colleagues there.
        is_a_visitor = permission == "READ" and not repository["isPrivate"]
        if owner in self._asked or is_a_visitor or not repository["isInOrganization"]:
            return
        self._asked.add(owner)
        try:
            found = (await self._github.query(MEMBERS, {"login": owner}, missing_ok=True))["organization"]
        except Forbidden:
            pass
        else:
            # A user's private fork counts as in an organization. An app has no permission, and is no member.
            if found is None or found["viewerIsAMember"] or permission is None:
                return
        self._github.note(
            f"The token cannot see the private members of {owner}, so they count as outsiders: their reviews "
            "and comments are dropped, and their issues and pull requests wait for approval. Use a member's "
            "token with Members: read or the read:org scope, or name them as the watch's trusted authors."
        )
