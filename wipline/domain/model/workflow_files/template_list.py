"""The templates: a workflow file each, with the watches that feed it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from wipline.domain.model.workflow_files.reading import FileWorkflow, read_file


class TemplateWatch(NamedTuple):
    kind: str
    step: str
    takes_repositories: bool = True
    labels: tuple[str, ...] = ()


class Template(NamedTuple):
    name: str
    summary: str
    watches: tuple[TemplateWatch, ...] = ()
    needs_github_repository: bool = False
    takes_a_check: bool = False
    merges: bool = False

    @property
    def unattended(self) -> bool:
        return bool(self.watches)


TEMPLATES = {
    template.name: template
    for template in (
        Template("implement", "Agents work on two tasks at a time. You review what they finish."),
        Template(
            "review-and-merge",
            "Agents work until the check passes. What you approve is merged, and the base stays green.",
            takes_a_check=True,
            merges=True,
        ),
        Template("plan-then-implement", "An agent writes a plan, and carries it out once you approve."),
        Template(
            "overnight-review",
            "Agents review the pull requests that wait for you on GitHub, and leave you pending reviews.",
            (TemplateWatch("github-review", "Review"),),
        ),
        Template(
            "issue-to-pull-request",
            "Agents turn a repository's GitHub issues that have the label wipline into pull requests.",
            (
                # Without a label, a first run would open a pull request for every issue in the backlog.
                TemplateWatch("github-issue", "Implement", labels=("wipline",)),
                TemplateWatch("github-pull-request", "Done", takes_repositories=False),
            ),
            needs_github_repository=True,
            takes_a_check=True,
        ),
    )
}


@cache
def file_of(name: str) -> FileWorkflow:
    return read_file((Path(__file__).with_name("templates") / f"{name}.yaml").read_text()).workflows[0]
