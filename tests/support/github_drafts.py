"""The GitHub stand-in's mutations of pending reviews. Comments are held to the real diff."""

import re

from support.git import git
from support.github_errors import check_lengths, error
from support.github_records import LineComment


def changed_lines(github, pull):
    """The lines on the right side of each changed file's hunks, at the head."""
    head, lines = github.head_commit(pull), {}
    folder, span = github.repository(pull.repository), f"refs/heads/{pull.base}...{head}"
    for path in filter(None, git(folder, "diff", "--name-only", "-z", span).split("\0")):
        hunks = re.findall(r"^@@ \S+ \+(\d+),?(\d*) @@", git(folder, "diff", span, "--", path), re.MULTILINE)
        lines[path] = {int(start) + n for start, count in hunks for n in range(int(count or 1))}
    return lines


def texts_of(review):
    """Each comment's file, line and text, without the lines that GitHub does not show."""
    return [(each.thread.path, each.thread.line, shown(each.body)) for each in review.comments]


def shown(body):
    return re.sub(r"<!-- .*? -->\s*", "", body)


class Drafts:
    def __init__(self, github):
        self._github = github
        self.root = {
            "addPullRequestReview": self._begin,
            "updatePullRequestReview": self._set_body,
            "deletePullRequestReview": self._discard,
            "addPullRequestReviewThread": self._add_thread,
            "deletePullRequestReviewComment": self._delete_comment,
        }

    def _begin(self, _, input):
        github = self._github
        pull = github.numbered[input["pullRequestId"]]
        check_lengths(input)
        if any((each.state, each.author) == ("PENDING", github.login) for each in pull.reviews):
            raise error("UNPROCESSABLE", "User can only have one pending review per pull request")
        head = github.head_commit(pull)
        commit = input.get("commitOID", head)
        if commit not in git(github.repository(pull.repository), "rev-list", head).split():
            raise error("VALIDATION", "The commitOID is not part of the pull request")
        state = "COMMENTED" if "event" in input else "PENDING"
        review = github.write_review(pull, input["body"], state=state, author=github.login, commit=commit)
        return {"pullRequestReview": {"id": review.id, "body": review.body}}

    def _set_body(self, _, input):
        check_lengths(input)
        _, review = self._pending(input["pullRequestReviewId"])
        if not review.body.strip():
            raise error("VALIDATION", "Could not edit a review with a missing body.")
        review.body = input["body"]
        return {}

    def _discard(self, _, input):
        pull, review = self._pending(input["pullRequestReviewId"])
        pull.reviews.remove(review)
        return {}

    def _add_thread(self, _, input):
        """Lines are those of the head, whatever commit the review is pinned to."""
        github = self._github
        check_lengths(input)
        pull, review = self._pending(input["pullRequestReviewId"])
        line, start = input.get("line"), input.get("startLine")
        lines = changed_lines(github, pull).get(input["path"])
        if lines is None or not (line or input.get("subjectType") == "FILE"):
            return {"thread": None}
        is_outside = bool(line) and not {line, start or line} <= lines
        if is_outside and github.outside_the_diff == "refused":
            raise error("UNPROCESSABLE", "Pull request review thread line must be part of the diff")
        if is_outside and github.outside_the_diff == "no thread":
            return {"thread": None}
        head = github.head_commit(pull)
        thread = github.thread(pull, input["path"], line, start_line=start, commit=head, outdated=is_outside)
        comment = LineComment(id=f"{thread.id}-comment", body=input["body"], thread=thread)
        thread.comments.append(comment)
        review.comments.append(comment)
        comments = {"nodes": [{"id": comment.id, "originalCommit": {"oid": head}}]}
        return {"thread": {"line": None if is_outside else line or 1, "comments": comments}}

    def _delete_comment(self, _, input):
        pull = self._pull_of(input["id"])
        (review,) = [each for each in pull.reviews if any(one.id == input["id"] for one in each.comments)]
        review.comments = [each for each in review.comments if each.id != input["id"]]
        if not review.comments:
            pull.reviews.remove(review)
        return {}

    def _pull_of(self, node_id):
        return self._github.numbered[node_id.partition("-")[0]]

    def _pending(self, review_id):
        pull = self._pull_of(review_id)
        review = next((each for each in pull.reviews if each.id == review_id), None)
        if review is None:
            raise error("NOT_FOUND", f"No node has the id {review_id}.")
        if review.state != "PENDING":
            raise error("UNPROCESSABLE", "Review has already been submitted.")
        return pull, review
