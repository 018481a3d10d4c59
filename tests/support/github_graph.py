"""The GitHub stand-in's resolvers, for the fields of the published schema that we use."""

from functools import partial

from graphql import GraphQLError

from support.git import git
from support.github_drafts import Drafts, changed_lines
from support.github_errors import SAML, check_lengths, error, forbidden
from support.github_records import Issue, Organization, PullRequest, Team
from support.github_search import matches

SEARCH_CAP = 1000


class Graph:
    def __init__(self, github):
        self._github = github
        self.root = {
            "viewer": self._reviewer(github.login),
            "search": self._search,
            "node": lambda _, id: self._node(id),
            "nodes": self._nodes,
            "repository": self._repository,
            "organization": self._organization,
            "createPullRequest": self._create_pull_request,
        } | Drafts(github).root

    def _search(self, _, query, type, **paging):
        github = self._github
        github.searches.append(query)
        found = [each for each in github.numbered.values() if matches(github, each, query)]
        found.sort(key=lambda each: each.created_at, reverse="sort:created-asc" not in query)
        page = _page(found[:SEARCH_CAP], **paging)
        page["nodes"] = [self._node(each.id) for each in page["nodes"]]
        return github.spoil(page) | {"issueCount": len(found)}

    def _nodes(self, _, ids):
        if len(ids) > 100:
            raise GraphQLError("A request can look up at most 100 ids.")
        return [self._node(node_id) for node_id in ids]

    def _node(self, node_id):
        """The id of anything on a pull request begins with the pull request's."""
        if node_id in self._github.teams:
            return self._reviewer(self._github.teams[node_id])
        first, _, rest = node_id.partition("-")
        match self._github.numbered.get(first), rest:
            case (Issue() | PullRequest()) as found, _ if self._owner_of(found).behind_saml:
                return forbidden(SAML)
            case Issue() as issue, "":
                return self._issue(issue)
            case PullRequest() as pull, "":
                return self._pull_request(pull)
            case PullRequest() as pull, "rollup":
                return self._rollup(pull)
            case PullRequest() as pull, _:
                (part,) = [
                    each for each in self._reviews(pull) + self._threads(pull) if each["id"] == node_id
                ]
                return part
        return error("NOT_FOUND", f"No node has the id {node_id}.")

    def _owner_of(self, numbered):
        return self._github.organizations.get(numbered.repository.partition("/")[0], Organization())

    def _organization(self, _, login):
        if not (found := self._github.organizations.get(login)):
            return error("NOT_FOUND", f"Could not resolve to an Organization with the login of '{login}'.")
        members = _connection(lambda: [{}]) if found.shows_members else forbidden()
        return {"viewerIsAMember": found.has_the_user, "membersWithRole": members}

    def _reviewer(self, reviewer):
        if not isinstance(reviewer, Team):
            is_viewer = self._github.is_me(reviewer)
            return {"__typename": "User", "id": f"U_{reviewer}", "login": reviewer, "isViewer": is_viewer}

        if reviewer.hidden:
            return forbidden()

        def members(_, query, membership, **paging):
            return _page([self._reviewer(login) for login in reviewer.members if query in login], **paging)

        return {
            "__typename": reviewer.kind,
            "id": f"T_{reviewer.name}",
            "members": members,
            "isViewerMember": self._github.is_me(reviewer),
        }

    def _written(self, written):
        owner = self._owner_of(self._github.numbered[written.id.partition("-")[0]])
        is_unseen = written.association == "MEMBER" and not (owner.shows_members and owner.has_the_user)
        author = written.author and {
            "__typename": "Bot" if written.author.endswith("[bot]") else "User",
            "login": written.author.removesuffix("[bot]"),
        }
        return {
            "id": written.id,
            "url": f"{self._github.url}/{written.id}",
            "createdAt": written.created_at,
            "body": written.body,
            "author": author,
            "authorAssociation": "CONTRIBUTOR" if is_unseen else written.association,
            "isMinimized": written.hidden,
            "viewerDidAuthor": written.author == self._github.login,
        }

    def _numbered(self, numbered, folder):
        repository = f"{self._github.url}/{numbered.repository}"
        return self._written(numbered) | {
            "number": numbered.number,
            "url": f"{repository}/{folder}/{numbered.number}",
            "state": numbered.state,
            "closed": numbered.state != "OPEN",
            "title": numbered.title,
            "repository": {
                "nameWithOwner": numbered.repository,
                "url": repository,
                "isInOrganization": numbered.repository.partition("/")[0] in self._github.organizations,
                "isPrivate": False,
                "viewerPermission": self._owner_of(numbered).permission,
            },
            "labels": _connection(lambda: [{"name": name} for name in numbered.labels]),
        }

    def _issue(self, issue):
        events = [{"__typename": "ReopenedEvent", "id": f"REE_{n}"} for n in range(issue.reopenings)]
        return self._numbered(issue, "issues") | {
            "__typename": "Issue",
            "timelineItems": partial(_timeline, "REOPENED_EVENT", lambda: events),
        }

    def _pull_request(self, pull):
        def requests():
            return [
                {
                    "__typename": "ReviewRequestedEvent",
                    "createdAt": at,
                    "requestedReviewer": self._reviewer(of),
                }
                for at, of in pull.requests
            ]

        def head(_):
            return self._github.head_commit(pull)

        commit = {"oid": head, "statusCheckRollup": lambda _: self._rollup(pull)}
        return self._numbered(pull, "pull") | {
            "__typename": "PullRequest",
            "merged": pull.state == "MERGED",
            "baseRefName": pull.base,
            "headRefName": pull.head,
            "headRefOid": head,
            "isCrossRepository": pull.fork,
            "isDraft": pull.draft,
            "files": _connection(lambda: [{"path": path} for path in changed_lines(self._github, pull)]),
            "timelineItems": partial(_timeline, "REVIEW_REQUESTED_EVENT", requests),
            "comments": _connection(lambda: [self._written(each) for each in pull.comments]),
            "reviews": _connection(lambda: self._reviews(pull)),
            "reviewThreads": _connection(lambda: self._threads(pull)),
            "commits": _connection(lambda: [{"commit": commit}]),
        }

    def _visible_reviews(self, pull):
        return [each for each in pull.reviews if each.state != "PENDING" or each.author == self._github.login]

    def _reviews(self, pull):
        return [
            self._written(review)
            | {
                "__typename": "PullRequestReview",
                "state": review.state,
                "submittedAt": None if review.state == "PENDING" else review.created_at,
                "comments": _line_comments(review),
            }
            for review in self._visible_reviews(pull)
        ]

    def _threads(self, pull):
        threads = [comment.thread for review in self._visible_reviews(pull) for comment in review.comments]
        return [
            {
                "__typename": "PullRequestReviewThread",
                "id": thread.id,
                "isResolved": thread.resolved,
                "comments": _line_comments(thread),
            }
            for thread in dict.fromkeys(threads)
        ]

    def _rollup(self, pull):
        head = pull.checks and self._github.head_commit(pull)
        checks = [self._check(check) for check in pull.checks if check.commit == head]
        if checks and not self._github.may_read_checks:
            return forbidden()
        rollup = {"__typename": "StatusCheckRollup", "id": f"{pull.id}-rollup"}
        return rollup | {"contexts": _connection(lambda: checks)} if checks else None

    def _check(self, check):
        link = f"{self._github.url}/{check.id}"
        if check.is_a_status:
            fields = {"context": check.name, "state": check.outcome, "description": check.summary}
            fields |= {"createdAt": "2024-01-01T00:00:00Z", "targetUrl": link}
            return {"__typename": "StatusContext", "id": check.id} | fields
        run = check.workflow and {"event": check.event, "workflow": {"id": f"W_{check.workflow}"}}
        suite = {
            "id": f"CS_{check.workflow}_{check.event}_{check.run}",
            "workflowRun": forbidden() if run and not self._github.may_read_workflows else run,
        }
        fields = {"name": check.name, "conclusion": check.outcome, "summary": check.summary}
        fields |= {"databaseId": check.number, "checkSuite": suite, "permalink": link}
        return {"__typename": "CheckRun", "id": check.id} | fields

    def _repository(self, _, owner, name, followRenames=True):
        github, name = self._github, f"{owner}/{name}"
        if not (folder := github.repository(name)).exists():
            return error("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.")

        def ref(_, qualifiedName):
            commit = _commit_at(folder, qualifiedName)
            target = {"__typename": "Commit", "oid": commit}
            return {"name": qualifiedName.removeprefix("refs/heads/"), "target": target} if commit else None

        def pull_requests(_, headRefName, **paging):
            pulls = [pull for pull in github.pulls if (pull.repository, pull.head) == (name, headRefName)]
            return _page([self._pull_request(pull) for pull in pulls], **paging)

        default = {"name": git(folder, "symbolic-ref", "--short", "HEAD")}
        return {"id": f"R_{name}", "ref": ref, "defaultBranchRef": default, "pullRequests": pull_requests}

    def _create_pull_request(self, _, input):
        github, name = self._github, input["repositoryId"].removeprefix("R_")
        folder, base, head = github.repository(name), input["baseRefName"], input["headRefName"]
        check_lengths(input)
        if not all(_commit_at(folder, f"refs/heads/{branch}") for branch in (base, head)):
            raise error("UNPROCESSABLE", f"Head sha can't be blank, No commits between {base} and {head}")
        if not git(folder, "rev-list", f"refs/heads/{base}..refs/heads/{head}"):
            raise error("UNPROCESSABLE", f"No commits between {base} and {head}")
        where = {"repository": name, "base": base, "head": head, "fork": False, "state": "OPEN"}
        if any(where.items() <= vars(pull).items() for pull in github.pulls):
            raise error("UNPROCESSABLE", f"A pull request already exists for {head}.")
        if input["draft"] and not github.has_drafts:
            raise error("UNPROCESSABLE", "Draft pull requests are not supported in this repository.")
        given = {field: input[field] for field in ("title", "body", "draft")}
        (pull,) = github.add(author=github.login, from_a_real_branch=True, **where, **given)
        pull.waiting_for.clear()
        return {"pullRequest": self._pull_request(pull)}


def _commit_at(folder, ref):
    listed = git(folder, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return dict(line.split() for line in listed).get(ref)


def _line_comments(holder):
    def node(comment):
        thread = comment.thread
        return {
            "id": comment.id,
            "body": comment.body,
            "isMinimized": comment.hidden,
            "path": thread.path,
            "line": None if thread.outdated else thread.line,
            "originalLine": thread.line,
            "originalCommit": thread.commit and {"oid": thread.commit},
            "subjectType": "LINE" if thread.line else "FILE",
        }

    return _connection(lambda: [node(comment) for comment in holder.comments])


def _timeline(kind, events, _, itemTypes, **paging):
    return _page(events() if kind in itemTypes else [], **paging)


def _connection(items):
    return lambda _, **paging: _page(items(), **paging)


def _page(items, first=None, last=None, after=None, orderBy=None):
    size = first or last or 0
    if not 1 <= size <= 100:
        raise GraphQLError("A connection needs `first` or `last`, from 1 to 100.")
    start = max(len(items) - size, 0) if last else int(after or 0)
    end = start + size
    page_info = {"hasPreviousPage": start > 0, "hasNextPage": end < len(items), "endCursor": str(end)}
    return {"nodes": items[start:end], "pageInfo": page_info, "totalCount": len(items)}
