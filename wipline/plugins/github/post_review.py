"""The `github-post-review` action, which leaves a task's result as a pending review of its pull request."""

import re

from pydantic import BaseModel

from wipline.plugins import ActionContext, Failed, StepAction
from wipline.plugins.github import marks
from wipline.plugins.github.api import GitHub, Json, first_page
from wipline.plugins.github.drafts import COMMENT, DISCARD, Draft, is_misplaced
from wipline.plugins.github.findings import Finding, findings_in

REVIEW = f"state body viewerDidAuthor {first_page('comments', 50, COMMENT)}"
PULL = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on PullRequest {{
  url headRefOid {first_page("files", 100, "path")} {first_page("reviews", 50, REVIEW)}
}} }} }}"""
NAMED_COMMIT = re.compile(r"^\W*Commit\W+([0-9a-f]{40})\b", re.MULTILINE)
# GitHub lets a user write 80 times a minute.
MOST_COMMENTS = 50
NOT_A_REVIEW = (
    "The task is not for a pull request that the token can see on GitHub. "
    "Use this action only on tasks from a github-review watch."
)


class PostReviewSettings(BaseModel, frozen=True):
    """There are no settings."""


class PostReview(StepAction[PostReviewSettings]):
    kind = "github-post-review"
    settings_type = PostReviewSettings

    async def run(self, settings: PostReviewSettings, context: ActionContext) -> None:
        if not (item := re.fullmatch(r"github:(?P<host>.+):(?P<node>[^:]+)", context.item_id or "")):
            raise Failed(NOT_A_REVIEW)
        if not (text := (context.result or "").strip()):
            raise Failed("The task has no result to post. Have its agent end with the review as its message.")
        scheme = "http" if (context.url or "").startswith("http://") else "https"
        github = GitHub(context.http_for(f"{scheme}://{item['host']}"))
        if not (pulls := await github.nodes(PULL, [item["node"]])):
            raise Failed(NOT_A_REVIEW)

        await _post(github, pulls[0], text, context)


async def _post(github: GitHub, pull: Json, text: str, context: ActionContext) -> None:
    """Posts those parts of the review that an earlier try of this run has not."""
    paths = [each["path"] for each in await github.all_nodes(pull, "files", "path")] if pull["files"] else []
    commit, head = _commit_read(text, context) or pull["headRefOid"], pull["headRefOid"]
    posted: set[str] = set()
    misplaced: list[Json] = []
    pending, is_untouched, key = None, True, marks.key_of(context.run_id)
    for review in await github.all_nodes(pull, "reviews", REVIEW):
        if review["viewerDidAuthor"]:
            comments = await github.all_nodes(review, "comments", COMMENT)
            if review["state"] == "PENDING":
                pending = review
                is_untouched = all(marks.is_as_we_left_it(each["body"]) for each in (review, *comments))
                if key in marks.keys_in(review["body"]):
                    misplaced = [each for each in comments if is_misplaced(each, commit, head)]
            for each in (review, *(comment for comment in comments if comment not in misplaced)):
                posted |= marks.keys_in(each["body"])
    parts = {marks.key_of(context.run_id, n): each for n, each in enumerate(_parts_of(text, paths))}
    if parts.keys() <= posted and not misplaced:
        return

    if pending and key in marks.keys_in(pending["body"]):
        draft = Draft(github, pending, commit, head, paths, misplaced)
    else:
        if not is_untouched:
            raise Failed(
                f"The token's user has a review of their own pending on {pull['url']}, and GitHub allows "
                "only one. Submit or discard it there, and start the task again."
            )
        if pending:
            await github.query(DISCARD, {"id": pending["id"]})
        draft = await Draft.begin(github, pull, key, commit, paths)
    for part_key, finding in parts.items():
        if part_key not in posted:
            await draft.add(part_key, finding)
    await draft.remove_misplaced()


def _parts_of(text: str, paths: list[str]) -> list[Finding]:
    findings = findings_in(text, paths) or [Finding(text)]
    if len(findings) <= MOST_COMMENTS:
        return findings
    rest = "\n\n".join(each.text for each in findings[MOST_COMMENTS - 1 :])
    return [*findings[: MOST_COMMENTS - 1], Finding(rest)]


def _commit_read(text: str, context: ActionContext) -> str | None:
    """Returns the commit that the agent was given, or else the one that it says it fetched."""
    named = NAMED_COMMIT.search(text)
    return (context.place and context.place.ref_commit) or (named[1] if named else None)
