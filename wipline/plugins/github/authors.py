"""Tells who wrote something on GitHub, and whether they belong to its repository."""

from wipline.plugins.github.api import Json

AUTHOR = "author { __typename login } authorAssociation"
INSIDERS = {"OWNER", "MEMBER", "COLLABORATOR"}


def login_of(post: Json) -> str | None:
    """Returns the author's login, or None for a deleted account."""
    if post["author"] is None:
        return None
    # GraphQL drops the suffix, and trusting an app must not trust a user of the same name.
    return f"{post['author']['login']}{'[bot]' if _is_by_an_app(post) else ''}"


def is_insider(post: Json) -> bool:
    """Tells whether the author is a person who owns the repository, or is a member or a collaborator."""
    # An app can repeat what anyone has told it, so it is trusted only by name.
    return post["authorAssociation"] in INSIDERS and not _is_by_an_app(post)


def _is_by_an_app(post: Json) -> bool:
    return post["author"] is not None and post["author"]["__typename"] == "Bot"
