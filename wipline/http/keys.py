"""Finds whose a request is, from a bearer token or from the board's cookie and its page's key.

A ticket or a cookie is a token's hash, signed. So neither works as a token, and both stop working when their
token does. A cookie also names its sign-in, so that signing out can end that one alone.
"""

import hmac
from typing import NamedTuple

from itsdangerous import BadSignature, TimestampSigner
from starlette.requests import HTTPConnection
from starlette.responses import Response

from wipline.domain.core.actors import hash_of
from wipline.domain.core.ids import SECOND
from wipline.domain.model.sign_outs import SIGN_IN_LENGTH

TICKET_SECONDS = 24 * 60 * 60
COOKIE_SECONDS = SIGN_IN_LENGTH // SECOND


class Caller(NamedTuple):
    """Whose a request claims to be: a token's hash, and the sign-in if that came in a cookie."""

    secret_hash: str | None = None
    sign_in_id: str | None = None


class Keys:
    """Signs and checks sign-in tickets, cookies and pages' keys."""

    def __init__(self, owner_secret: str) -> None:
        self._owner_hash = hash_of(owner_secret)
        self._tickets, self._cookies, self._pages = (
            TimestampSigner(owner_secret, purpose, key_derivation="hmac", digest_method="sha256")
            for purpose in ("ticket", "cookie", "page")
        )

    def owners_ticket(self) -> str:
        """Makes the ticket for the owner's sign-in link."""
        return self._tickets.sign(self._owner_hash).decode()

    def in_ticket(self, ticket: str) -> str | None:
        """Returns the hash of the ticket's token, if the ticket is good."""
        return _unsigned(self._tickets, ticket, TICKET_SECONDS)

    def in_cookie(self, request: HTTPConnection) -> Caller:
        text = _unsigned(self._cookies, request.cookies.get(_cookie_name(request), ""), COOKIE_SECONDS)
        secret_hash, _, sign_in_id = (text or "").partition(".")
        return Caller(secret_hash, sign_in_id) if sign_in_id else Caller()

    def in_authorization(self, request: HTTPConnection, authorization: str) -> Caller:
        scheme, _, key = authorization.strip().partition(" ")
        # GraphiQL has the board's origin and others' scripts, so the cookie alone is never enough.
        if scheme == "Page" and is_from_our_page(request) and (caller := self.in_cookie(request)).secret_hash:
            is_right = hmac.compare_digest(hash_of(key), hash_of(self.of_pages(caller.secret_hash)))
            return caller if is_right else Caller()
        return Caller(bearer_hash(authorization))

    def of_pages(self, secret_hash: str) -> str:
        """Returns the key that the board's pages send beside the cookie, to show that a request is theirs."""
        return self._pages.get_signature(secret_hash).decode()

    def set_cookie(
        self, request: HTTPConnection, response: Response, secret_hash: str, sign_in_id: str
    ) -> None:
        signed = self._cookies.sign(f"{secret_hash}.{sign_in_id}").decode()
        response.set_cookie(
            _cookie_name(request),
            signed,
            COOKIE_SECONDS,
            secure=is_secure(request),
            httponly=True,
            samesite="lax",
        )


def bearer_hash(authorization: str) -> str | None:
    """Returns the hash of the token in an Authorization header, or None if its scheme is not Bearer."""
    scheme, _, secret = authorization.strip().partition(" ")
    return hash_of(secret.strip()) if scheme.lower() == "bearer" else None


def clear_cookie(request: HTTPConnection, response: Response) -> None:
    response.delete_cookie(_cookie_name(request))


def is_secure(request: HTTPConnection) -> bool:
    """Tells whether the request came to a proxy over HTTPS."""
    return request.headers.get("x-forwarded-proto") == "https"


def is_from_our_page(request: HTTPConnection) -> bool:
    """Tells whether the request's Origin is this server."""
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


def _cookie_name(request: HTTPConnection) -> str:
    # A browser shares a host's cookies among all its ports.
    return f"wipline-{request.url.port or 0}"


def _unsigned(signer: TimestampSigner, signed: str, seconds: int) -> str | None:
    try:
        return signer.unsign(signed, seconds).decode()
    except BadSignature:
        return None
