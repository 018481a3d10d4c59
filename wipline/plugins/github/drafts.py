"""A pending review on GitHub, and the places where it can keep a finding."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from wipline.plugins.github.api import LONGEST_BODY, GitHub, Json, Refused, cut
from wipline.plugins.github.findings import Finding, Place
from wipline.plugins.github.marks import is_as_we_left_it, marked

# With no event, the review stays pending.
BEGIN = """mutation($input: AddPullRequestReviewInput!) {
  addPullRequestReview(input: $input) { pullRequestReview { id body } }
}"""
SET_BODY = """mutation($id: ID!, $body: String!) {
  updatePullRequestReview(input: {pullRequestReviewId: $id, body: $body}) { clientMutationId }
}"""
DISCARD = """mutation($id: ID!) {
  deletePullRequestReview(input: {pullRequestReviewId: $id}) { clientMutationId }
}"""
ADD_COMMENT = """mutation($input: AddPullRequestReviewThreadInput!) {
  addPullRequestReviewThread(input: $input) {
    thread { line comments(first: 1) { nodes { id originalCommit { oid } } } }
  }
}"""
DELETE_COMMENT = (
    "mutation($id: ID!) { deletePullRequestReviewComment(input: {id: $id}) { clientMutationId } }"
)
COMMENT = "id body subjectType line originalCommit { oid }"
LONGEST_TEXT = LONGEST_BODY - 500


class Draft:
    """The pending review of the token's user, about one commit of a pull request."""

    def __init__(
        self,
        github: GitHub,
        review: Json,
        commit: str,
        head: str,
        paths: Sequence[str],
        misplaced: Sequence[Json] = (),
    ) -> None:
        self._github = github
        self._id, self._body = review["id"], review["body"]
        self._commit = commit
        self._is_at_the_head = commit == head
        self._paths = paths
        self._misplaced: list[str] = [comment["id"] for comment in misplaced]

    @classmethod
    async def begin(cls, github: GitHub, pull: Json, key: str, commit: str, paths: Sequence[str]) -> Self:
        # GitHub will not give a body later to a review that began with none.
        review = {"pullRequestId": pull["id"], "body": marked(key, "")}
        try:
            begun = await github.query(BEGIN, {"input": review | {"commitOID": commit}})
        except Refused:
            if commit == pull["headRefOid"]:
                raise
            # A forced push can take the commit out of the pull request. Each comment still names it.
            begun = await github.query(BEGIN, {"input": review})
        return cls(
            github, begun["addPullRequestReview"]["pullRequestReview"], commit, pull["headRefOid"], paths
        )

    async def remove_misplaced(self) -> None:
        """Deletes the comments that missed their places. Call it last: an emptied review is deleted."""
        for comment_id in self._misplaced:
            await self._github.query(DELETE_COMMENT, {"id": comment_id})

    async def add(self, key: str, finding: Finding) -> None:
        """Puts a finding as near to its place as GitHub allows: on its lines, its file, or the first file.

        The body is the last resort, since GitHub's Submit dialog can replace it.
        """
        place, text = finding.place, cut(finding.text, LONGEST_TEXT)
        is_on_a_changed_file = place is not None and place.path in self._paths
        if not self._is_at_the_head:
            # GitHub would count the lines in the newest commit.
            text = f"_Written for commit {self._commit}._\n\n{text}"
        elif place and is_on_a_changed_file:
            for lines in _lines_to_try(place):
                if await self._comment(marked(key, text), place.path, lines | {"side": "RIGHT"}):
                    return
        if place and is_on_a_changed_file and await self._comment(marked(key, text), place.path):
            return
        about = "a file outside this change" if place else "the whole change"
        if self._paths and await self._comment(marked(key, f"_About {about}:_\n\n{text}"), self._paths[0]):
            return
        if (room := LONGEST_TEXT - len(self._body)) > 0:
            self._body += f"\n\n{marked(key, cut(text, room))}"
            await self._github.query(SET_BODY, {"id": self._id, "body": self._body})

    async def _comment(self, body: str, path: str, lines: Json | None = None) -> bool:
        """Comments on a file or on lines, and tells whether the comment is there.

        For a place outside the diff, GitHub may refuse, make no thread, or make one that it never shows.
        """
        given = {"pullRequestReviewId": self._id, "body": body, "path": path}
        thread = None
        with suppress(Refused):
            added = await self._github.query(
                ADD_COMMENT, {"input": given | (lines or {"subjectType": "FILE"})}
            )
            thread = added["addPullRequestReviewThread"]["thread"]
        if not (thread and lines):
            return bool(thread)
        (comment,) = thread["comments"]["nodes"]
        if thread["line"] and _commit_of(comment) == self._commit:
            return True
        self._misplaced.append(comment["id"])
        return False


def is_misplaced(comment: Json, commit: str, head: str) -> bool:
    """Tells whether an unedited comment, which selects `COMMENT`, missed its line in that commit."""
    if comment["subjectType"] != "LINE" or not is_as_we_left_it(comment["body"]):
        return False
    # After a push, a comment that was well placed can have no line either.
    return _commit_of(comment) != commit or (commit == head and not comment["line"])


def _commit_of(comment: Json) -> str | None:
    return (comment["originalCommit"] or {}).get("oid")


def _lines_to_try(place: Place) -> list[Json]:
    """Returns a place's range, and then each of its ends, since only a part of it may be in the diff."""
    first, last = place.first_line, place.last_line
    if first == last:
        return [{"line": first}] if first else []
    return [{"startLine": first, "startSide": "RIGHT", "line": last}, {"line": first}, {"line": last}]
