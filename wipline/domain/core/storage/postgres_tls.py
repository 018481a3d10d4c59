"""Gives libpq's meaning to the TLS parameters that asyncpg lacks."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wipline.domain.core.storage.postgres_urls import refused

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


def with_tls_settled(given: Mapping[str, str]) -> tuple[dict[str, str], ssl.SSLContext | None]:
    """Returns the parameters for asyncpg, and a context if the system's authorities are the ones to trust."""
    parameters = dict(given)
    if parameters.pop("channel_binding", None) == "require":
        # A checked certificate keeps out the same attacker: one who sits between us and the server.
        if parameters.get("sslmode") == "disable":
            raise refused("channel_binding=require", "needs TLS. Take out sslmode=disable.")
        parameters["sslmode"] = "verify-full"
        parameters.setdefault("sslrootcert", _default_file("root.crt") or "system")
    trusts_the_system = parameters.get("sslrootcert") == "system"
    if trusts_the_system:
        del parameters["sslrootcert"]
        if parameters.setdefault("sslmode", "verify-full") != "verify-full":
            raise refused("sslrootcert=system", "needs sslmode=verify-full, which is then the default.")
    uses_tls = parameters.get("sslmode") != "disable"
    for name in _FILES:
        if name in parameters and uses_tls and not Path(parameters[name]).exists():
            raise refused(name, f"names a file that is not there: {parameters[name]}.")
    return parameters, _trusting_the_system(parameters) if trusts_the_system else None


def _trusting_the_system(parameters: Mapping[str, str]) -> ssl.SSLContext:
    """Makes the context. asyncpg, when it is given one, reads none of the other TLS parameters."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    context.set_alpn_protocols(["postgresql"])
    for bound, name in (("minimum", "ssl_min_protocol_version"), ("maximum", "ssl_max_protocol_version")):
        if version := parameters.get(name):
            setattr(context, f"{bound}_version", ssl.TLSVersion[version.replace(".", "_")])
    try:
        if revoked := parameters.get("sslcrl"):
            context.load_verify_locations(revoked)
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
        if certificate := parameters.get("sslcert") or _default_file("postgresql.crt"):
            key = parameters.get("sslkey") or _default_file("postgresql.key")
            context.load_cert_chain(certificate, key, lambda: parameters.get("sslpassword", ""))
    except OSError as error:
        raise refused("sslcrl, sslcert, sslkey or sslpassword", f"cannot be used: {error}.") from error
    return context


def _default_file(name: str) -> str | None:
    # A container's user may have no home, or one that it cannot read.
    with suppress(RuntimeError, OSError):
        if (path := Path.home() / ".postgresql" / name).exists():
            return str(path)
    return None
