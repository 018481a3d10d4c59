"""Who wrote something on GitHub, and whether they belong to its repository."""

from wipline.plugins.github.api import Json

AUTHOR = "author { __typename login } authorAssociation"
INSIDERS = {"OWNER", "MEMBER", "COLLABORATOR"}


def login_of(post: Json) -> str | None:
    """None for a deleted account."""
    if post["author"] is None:
        return None
    # GraphQL drops the suffix, and trusting an app must not trust a user of the same name.
    return f"{post['author']['login']}{'[bot]' if _is_by_an_app(post) else ''}"


def is_insider(post: Json) -> bool:
    # An app can repeat what anyone has told it, so it is trusted only by name.
    return post["authorAssociation"] in INSIDERS and not _is_by_an_app(post)


def _is_by_an_app(post: Json) -> bool:
    return post["author"] is not None and post["author"]["__typename"] == "Bot"
