"""The errors in the GitHub stand-in's GraphQL answers."""

from graphql import GraphQLError

LONGEST = {"title": 256, "body": 65_536}
LACKS_READ_ORG = {
    "type": "INSUFFICIENT_SCOPES",
    "message": "Your token has not been granted the required scopes to execute this query.",
}
SAML = "Resource protected by organization SAML enforcement."


def forbidden(message="Resource not accessible by personal access token"):
    return error("FORBIDDEN", message)


def error(kind, message):
    return GraphQLError(message, extensions={"type": kind})


def check_lengths(input):
    for field, longest in LONGEST.items():
        if len(input.get(field, "")) > longest:
            raise error("UNPROCESSABLE", f"{field} is too long (maximum is {longest} characters)")
