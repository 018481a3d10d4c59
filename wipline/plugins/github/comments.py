"""Turns what people have written on a pull request into feedback: one for each review and each comment."""

import json

from wipline.plugins import Feedback
from wipline.plugins.github.api import GitHub, Json, first_page
from wipline.plugins.github.authors import AUTHOR, is_insider, login_of

TOPIC = "remarks"
LINE_COMMENT = "id body isMinimized path line originalLine"
REVIEW = f"url body isMinimized state submittedAt {AUTHOR} {first_page('comments', 50, LINE_COMMENT)}"
THREAD = f"isResolved {first_page('comments', 50, 'id')}"
COMMENT = f"id url body isMinimized createdAt {AUTHOR}"
# GitHub charges for every list that a query could open, so the lists that hold lists begin short.
FIELDS = f"""
{first_page("reviews", 20, REVIEW)}
{first_page("reviewThreads", 20, THREAD)}
{first_page("comments", 50, COMMENT)}"""
VERBS = {"APPROVED": "approved", "CHANGES_REQUESTED": "asked for changes to", "COMMENTED": "reviewed"}


async def feedback_on(github: GitHub, pull: Json) -> list[Feedback]:
    """Returns a pull request's reviews and comments, oldest first, since a later one can take back an
    earlier.
    """
    resolved = await _comments_in_resolved_threads(github, pull)
    entries = [
        (comment["createdAt"], comment, "commented on", [comment["body"]])
        for comment in await github.all_nodes(pull, "comments", COMMENT)
    ]
    for review in await github.all_nodes(pull, "reviews", REVIEW):
        if review["state"] in VERBS:
            on_lines = await github.all_nodes(review, "comments", LINE_COMMENT)
            shown = [each for each in on_lines if each["id"] not in resolved and not each["isMinimized"]]
            parts = [review["body"], *(f"{_location_of(each)}:\n{each['body']}" for each in shown)]
            entries.append((review["submittedAt"], review, VERBS[review["state"]], parts))
    return [
        _feedback(github.id_prefix + pull["id"], post, verb, text)
        for _, post, verb, parts in sorted(entries, key=lambda entry: entry[0])
        if (text := "\n\n".join(parts).strip()) and not post["isMinimized"]
    ]


async def _comments_in_resolved_threads(github: GitHub, pull: Json) -> set[str]:
    return {
        comment["id"]
        for thread in await github.all_nodes(pull, "reviewThreads", THREAD)
        if thread["isResolved"]
        for comment in await github.all_nodes(thread, "comments", "id")
    }


def _location_of(comment: Json) -> str:
    path = json.dumps(comment["path"], ensure_ascii=False)
    if comment["line"]:
        return f"On {path}, line {comment['line']}"
    if comment["originalLine"]:
        return f"On {path}, line {comment['originalLine']} of an earlier commit"
    return f"On {path}"


def _feedback(pull_request_id: str, post: Json, verb: str, text: str) -> Feedback:
    author = login_of(post)
    return Feedback(
        pull_request_id=pull_request_id,
        key=post["id"],
        topic=TOPIC,
        text=f"{author or 'A deleted account'} {verb} your pull request: {post['url']}\n\n{text}",
        author=author,
        trusted=is_insider(post),
    )
