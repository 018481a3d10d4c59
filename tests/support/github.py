"""A stand-in for GitHub's GraphQL API, served where GitHub Enterprise Server has it.

Queries are validated and run against GitHub's published schema, and issues and pull requests start from
its published webhook examples. How search, paging and failures behave is our reading of GitHub's docs.
Its repositories are real, and are served to git at the same address, with the token as the password.

Given no `node_modules`, it validates nothing and starts from made-up examples, and so needs no Node.js.
"""

import hmac
import itertools
import json
import math
import tempfile
import threading
from datetime import datetime, timedelta
from functools import cache, partial
from http.server import ThreadingHTTPServer
from pathlib import Path

from graphql import ExecutionResult, GraphQLError, build_client_schema, execute_sync, parse, validate

from support import schemaless
from support.git import git
from support.github_errors import LACKS_READ_ORG
from support.github_graph import Graph
from support.github_records import Check, Issue, LineComment, PullRequest, Review, Team, Thread, Written
from support.github_repositories import Repositories
from support.github_server import FAILED_ANSWERS, Failure, Handler


@cache
def _published(node_modules):
    def read(path):
        return json.loads((node_modules / "@octokit" / path).read_text())

    # The published schema breaks a newer rule about deprecated fields. Queries are still validated.
    schema = build_client_schema(read("graphql-schema/schema.json"), assume_valid=True)
    examples = {
        hook["name"]: hook["examples"] for hook in read("webhooks-examples/api.github.com/index.json")
    }
    return schema, examples


@cache
def _checked(schema, document):
    """A parsed document, and its faults. Validating one costs more than answering it."""
    try:
        parsed = parse(document)
    except GraphQLError as error:
        return None, [error]
    return parsed, validate(schema, parsed)


def _made_up():
    written = {
        "title": "Tidy up",
        "body": "Please look.",
        "user": {"login": "ada"},
        "author_association": "MEMBER",
    }
    pull = written | {
        "created_at": "2024-01-01T00:00:00Z",
        "requested_reviewers": [{"login": "grace"}],
        "base": {"ref": "master", "repo": {"full_name": "team/app"}},
        "head": {"ref": "tidy"},
    }
    return None, {
        "pull_request": [{"action": each, "pull_request": pull} for each in ("review_requested", "closed")],
        "issues": [{"action": "opened", "issue": written}],
        "team": [{"team": {"slug": "reviewers"}}],
    }


class GitHubStandIn:
    token = "stand-in-token"
    webhook_secret = "stand-in-webhook-secret"

    def __init__(self, node_modules):
        self._schema, self._examples = _published(node_modules) if node_modules else _made_up()
        self._pull = self._example("pull_request", "review_requested")["pull_request"]
        self.login = self._pull["requested_reviewers"][0]["login"]
        self.my_team = Team(self._examples["team"][0]["team"]["slug"], members=(self.login,))
        self.repository_name = self._pull["base"]["repo"]["full_name"]
        self.may_read_checks = self.may_read_workflows = self.has_drafts = True
        self.is_classic = False
        """A classic token that lacks a scope is refused the whole query."""
        self.organizations = {}
        """By login. Any other owner is a user."""
        self.outside_the_diff = "no thread"
        """What becomes of a comment on such a line. Users also report "refused" and "never shown"."""
        self.requests_served = 0
        self.searches = []
        self.numbered = {}
        """Issues and pull requests, by id."""
        self.teams = {}
        self._numbers = itertools.count(1)
        self._parts = itertools.count(1)
        self._seconds = itertools.count()
        self._lock = threading.RLock()
        self.recover()

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="wipline-github-")
        self.repositories = Repositories(self._folder.name, self._pull["base"]["ref"])
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()

    @property
    def pulls(self):
        return [each for each in self.numbered.values() if isinstance(each, PullRequest)]

    def add(self, count=1, *, reviewer=None, **fields):
        """Open pull requests that ask `reviewer` (a login or a Team; by default the token's user)."""
        branches = {"base": self._pull["base"]["ref"], "head": self._pull["head"]["ref"]}
        with self._lock:
            pulls = [self._open(PullRequest, "PR", self._pull, branches | fields) for _ in range(count)]
            for pull in pulls:
                self.request_review(pull, reviewer)
        return pulls

    def add_issues(self, count=1, **fields):
        example = self._example("issues", "opened")["issue"]
        with self._lock:
            return [self._open(Issue, "I", example, fields) for _ in range(count)]

    def request_review(self, pull, reviewer=None):
        reviewer = reviewer or self.login
        with self._lock:
            if isinstance(reviewer, Team):
                self.teams[f"T_{reviewer.name}"] = reviewer
            pull.waiting_for.add(reviewer)
            pull.requests.append((self._now(), reviewer))

    def review(self, pull, on_behalf_of=None):
        """Answer one request, or by default all that are to the token's user and their teams."""
        with self._lock:
            pull.waiting_for -= {on_behalf_of} if on_behalf_of else set(filter(self.is_me, pull.waiting_for))

    def push(self, pull):
        """Add a commit. The head has one file of its own, CHANGED_FILE, which holds `pull.change`."""
        pull.pushes += 1

    def comment(self, pull, body, **fields):
        with self._lock:
            comment = Written(id=self._part_id(pull), **self._by(self._pull, {"body": body} | fields))
            pull.comments.append(comment)
        return comment

    def write_review(self, pull, body="", *, state="COMMENTED", on=(), **fields):
        """`on` has (thread, text) for each comment on a line."""
        with self._lock:
            review = Review(
                id=self._part_id(pull), state=state, **self._by(self._pull, {"body": body} | fields)
            )
            for thread, text in on:
                review.comments.append(LineComment(id=self._part_id(pull), body=text, thread=thread))
                thread.comments.append(review.comments[-1])
            pull.reviews.append(review)
        return review

    def submit(self, review, body=""):
        """As the Submit dialog does, which replaces the body."""
        review.state, review.body = "COMMENTED", body

    def thread(self, pull, path="README.md", line=1, **fields):
        return Thread(id=self._part_id(pull), path=path, line=line, **fields)

    def check(self, pull, *names, outcome="FAILURE", **fields):
        """On the head commit. A status takes the place of an earlier one of its name, and a run does not."""
        with self._lock:
            fields |= {"commit": self.head_commit(pull), "outcome": outcome}
            if fields.get("is_a_status"):
                pull.checks = [each for each in pull.checks if not (each.is_a_status and each.name in names)]
            pull.checks += [
                Check(id=self._part_id(pull), number=next(self._parts), name=name, **fields) for name in names
            ]

    def webhook(self, event, action, secret=None):
        """The headers and body of a delivery of the published example."""
        body = json.dumps(self._example(event, action)).encode()
        signature = hmac.new((secret or self.webhook_secret).encode(), body, "sha256").hexdigest()
        return {
            "headers": {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"},
            "content": body,
        }

    def head_commit(self, pull):
        ref = f"refs/heads/{pull.head}" if pull.from_a_real_branch else f"refs/pull/{pull.number}/head"
        return pull.ended_at_commit or git(self.repository(pull.repository), "rev-parse", ref)

    def repository(self, name):
        """The bare repository's folder. It is written only now, so that a pull request is cheap to add."""
        with self._lock:
            inside = [each for each in self.numbered.values() if each.repository == name]
            if inside or name == self.repository_name:
                made_up = [
                    each for each in inside if isinstance(each, PullRequest) and not each.from_a_real_branch
                ]
                self.repositories.write(name, made_up)
        return Path(self.repositories.root, name)

    def close(self, numbered, *, search_lags=False, state="CLOSED"):
        with self._lock:
            if isinstance(numbered, PullRequest) and numbered.from_a_real_branch:
                numbered.ended_at_commit = self.head_commit(numbered)
            numbered.state, numbered.indexed_as_open = state, search_lags

    def merge(self, pull):
        self.close(pull, state="MERGED")

    def reopen(self, issue):
        issue.state, issue.indexed_as_open, issue.reopenings = "OPEN", True, issue.reopenings + 1

    def hide(self, numbered):
        """As when the repository is deleted, or the token loses access to it."""
        with self._lock:
            del self.numbered[numbered.id]

    def fail(self, failure, *, times=1, after=0):
        """Serve `after` requests, then fail `times` of them; with `times=None`, until `recover()`."""
        with self._lock:
            self._failure = failure
            self._failures_left = math.inf if times is None else times
            self._fail_after = self.requests_served + after

    def recover(self):
        self.fail(None, times=0)

    def is_me(self, reviewer):
        return self.login in (reviewer.members if isinstance(reviewer, Team) else [reviewer])

    def answer(self, path, authorization, request):
        with self._lock:
            self.requests_served += 1
            if path != "/api/graphql":
                return 404, {}, "<html>Not Found</html>"
            if authorization != f"Bearer {self.token}":
                return 401, {}, {"message": "Bad credentials"}
            for failure, answer in FAILED_ANSWERS.items():
                if self._fails_with(failure):
                    return answer
            if self.is_classic and self._needs_read_org(request["query"]):
                return 200, {}, {"errors": [LACKS_READ_ORG]}
            result = self._execute(request["query"], request["variables"])
            if request["query"].startswith("mutation") and self._fails_with(Failure.LOST_ANSWER):
                return None
        body = result.formatted
        for error in body.get("errors", ()):
            error.update(error.pop("extensions", {}))
        return 200, {}, body

    def spoil(self, page):
        """Does to a search's page what the failure that is due says."""
        nodes = page["nodes"]
        half = len(nodes) // 2
        if self._fails_with(Failure.HALF_LIST):
            del nodes[half:]
            page["pageInfo"]["hasNextPage"] = False
        if self._fails_with(Failure.PARTIAL_DATA):
            nodes[half:] = [GraphQLError("The query timed out.") for _ in nodes[half:]]
        return page

    def _needs_read_org(self, document):
        lacks_it = not all(each.shows_members for each in self.organizations.values())
        return lacks_it and ("membersWithRole" in document or "on Team" in document)

    def _execute(self, document, variables):
        if self._schema is None:
            return schemaless.execute(document, Graph(self).root, variables)
        parsed, errors = _checked(self._schema, document)
        if errors:
            return ExecutionResult(None, list(errors))
        return execute_sync(self._schema, parsed, Graph(self).root, variable_values=variables)

    def _fails_with(self, failure):
        due = failure is self._failure and self._failures_left > 0 and self.requests_served > self._fail_after
        self._failures_left -= due
        return due

    def _example(self, event, action):
        return next(each for each in self._examples[event] if each["action"] == action)

    def _open(self, kind, prefix, example, fields):
        number = next(self._numbers)
        fields = {"repository": self.repository_name, "title": example["title"]} | self._by(example, fields)
        opened = self.numbered[f"{prefix}_{number}"] = kind(id=f"{prefix}_{number}", number=number, **fields)
        return opened

    def _by(self, example, fields):
        """With `outsider=True` among the fields, the author does not belong to the repository."""
        fields = dict(fields)
        return {
            "created_at": self._now(),
            "body": example["body"],
            "author": example["user"]["login"],
            "association": "NONE" if fields.pop("outsider", False) else example["author_association"],
        } | fields

    def _part_id(self, pull):
        return f"{pull.id}-{next(self._parts)}"

    def _now(self):
        moment = datetime.fromisoformat(self._pull["created_at"]) + timedelta(seconds=next(self._seconds))
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
