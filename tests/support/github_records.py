"""What the GitHub stand-in holds. Assign to a field to edit it, or to rename its repository."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Team:
    name: str
    members: tuple[str, ...] = ()
    kind: str = "Team"
    hidden: bool = False


@dataclass
class Organization:
    behind_saml: bool = False
    """The token has not been authorized for it."""
    shows_members: bool = True
    """The token has Members: read."""
    has_the_user: bool = True
    permission: str | None = "WRITE"


@dataclass(eq=False, kw_only=True)
class Written:
    id: str
    created_at: str
    body: str
    author: str | None
    association: str
    hidden: bool = False


@dataclass(eq=False, kw_only=True)
class Numbered(Written):
    number: int
    repository: str
    title: str
    labels: tuple[str, ...] = ()
    state: str = "OPEN"
    indexed_as_open: bool = True


@dataclass(eq=False, kw_only=True)
class Issue(Numbered):
    assignees: tuple[str, ...] = ()
    reopenings: int = 0


@dataclass(eq=False, kw_only=True)
class PullRequest(Numbered):
    base: str
    head: str
    pushes: int = 0
    fork: bool = False
    draft: bool = False
    from_a_real_branch: bool = False
    """Opened through the API. The stand-in makes up the commits of any other."""
    ended_at_commit: str | None = None
    waiting_for: set = field(default_factory=set)
    requests: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    checks: list = field(default_factory=list)

    @property
    def change(self):
        return f"Pull request {self.number}, version {self.pushes + 1}"


@dataclass(eq=False, kw_only=True)
class Thread:
    id: str
    path: str
    line: int | None
    start_line: int | None = None
    commit: str | None = None
    outdated: bool = False
    resolved: bool = False
    comments: list = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class LineComment:
    id: str
    body: str
    thread: Thread
    hidden: bool = False


@dataclass(eq=False, kw_only=True)
class Review(Written):
    state: str
    commit: str | None = None
    comments: list = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Check:
    id: str
    commit: str
    name: str
    outcome: str | None
    summary: str | None = None
    is_a_status: bool = False
    number: int = 0
    workflow: str | None = "ci"
    """None for an app other than Actions."""
    event: str = "pull_request"
    run: int = 1
    """Of its workflow. A job that is run again stays in its run."""
