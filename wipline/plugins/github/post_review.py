"""The `github-post-review` action, which leaves a task's result as a pending review of its pull request."""

import hashlib
import re

from pydantic import BaseModel

from wipline.plugins import ActionContext, Failed, StepAction
from wipline.plugins.github.api import LONGEST_BODY, GitHub, Json, cut, first_page

REVIEW = "id state body viewerDidAuthor comments(first: 1) { totalCount }"
REVIEWS = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{
  ... on PullRequest {{ url {first_page("reviews", 50, REVIEW)} }}
}} }}"""
# With no event, the review stays pending.
ADD = """mutation($id: ID!, $body: String!) {
  addPullRequestReview(input: {pullRequestId: $id, body: $body}) { clientMutationId }
}"""
UPDATE = """mutation($id: ID!, $body: String!) {
  updatePullRequestReview(input: {pullRequestReviewId: $id, body: $body}) { clientMutationId }
}"""
# GitHub does not show this line. It tells which run posted a review, and whether it was edited since.
MARK = "<!-- wipline run:{run} text:{text} -->\n\n"
MARKED = re.compile(r"<!-- wipline run:\w+ text:(?P<digest>\w+) -->(?P<text>.*)", re.DOTALL)
LONGEST_TEXT = LONGEST_BODY - 100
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
        if not (text := cut((context.result or "").strip(), LONGEST_TEXT)):
            raise Failed("The task has no result to post. Have its agent end with the review as its message.")
        scheme = "http" if (context.url or "").startswith("http://") else "https"
        github = GitHub(context.http_for(f"{scheme}://{item['host']}"))
        if not (pulls := await github.nodes(REVIEWS, [item["node"]])):
            raise Failed(NOT_A_REVIEW)

        mine = [
            each for each in await github.all_nodes(pulls[0], "reviews", REVIEW) if each["viewerDidAuthor"]
        ]
        run = _digest(context.run_id)
        if any(f"wipline run:{run}" in review["body"] for review in mine):
            return
        body = MARK.format(run=run, text=_digest(text)) + text
        draft = next((review for review in mine if review["state"] == "PENDING"), None)
        if draft is None:
            await github.query(ADD, {"id": item["node"], "body": body})
        elif _is_as_we_left_it(draft):
            await github.query(UPDATE, {"id": draft["id"], "body": body})
        else:
            raise Failed(
                f"The token's user has a review of their own pending on {pulls[0]['url']}, and GitHub allows "
                "only one. Submit or discard it there, and start the task again."
            )


def _is_as_we_left_it(draft: Json) -> bool:
    marked = MARKED.fullmatch(draft["body"])
    return bool(
        marked and marked["digest"] == _digest(marked["text"]) and not draft["comments"]["totalCount"]
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:16]
