"""Reads a PostgreSQL URL as libpq does, and refuses by name each parameter that cannot be honoured."""

import configparser
import os
import re
from pathlib import Path
from urllib.parse import unquote

from wipline.domain.core.storage.database import Unavailable

_HOST = r"(\[[^]]+\]|[^][:/@,#]*)(?::([0-9]*))?"
_URL = re.compile(
    rf"(?:(?P<user>[^][/@#:?]*)(?::(?P<password>[^][/@#?]*))?@)?(?P<hosts>{_HOST}(,{_HOST})*)"
    r"(?:/(?P<dbname>[^@#]*))?"
)
_PARAMETER = re.compile(r"([\w.]+)=(.*)", re.ASCII)

# Providers print these for other drivers. The server would refuse them as unknown settings.
_FOR_OTHER_DRIVERS = ("pgbouncer", "pool_timeout", "schema", "supa")
_NOT_SUPPORTED = (
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_issuer",
    "oauth_scope",
    "require_auth",
    "requirepeer",
    "scram_client_key",
    "scram_server_key",
    "sslcrldir",
    "sslkeylogfile",
)
_ALREADY_SO = {
    "client_encoding": ("utf8", "utf-8", "unicode", "auto"),
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "load_balance_hosts": ("disable",),
    "max_protocol_version": ("3.0", "3.2", "latest"),
    "min_protocol_version": ("3.0",),
    "replication": ("0", "false", "off", "no"),
    "sslcertmode": ("allow",),
    "sslcompression": ("0",),
    "sslsni": ("1",),
}
"""The parameters that asyncpg does not know, with the values that allow what it does anyway."""
_TLS_VERSIONS = ("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
_CHOICES = _ALREADY_SO | {
    "channel_binding": ("disable", "prefer", "require"),
    "gsslib": ("gssapi", "sspi"),
    "ssl_max_protocol_version": _TLS_VERSIONS,
    "ssl_min_protocol_version": _TLS_VERSIONS,
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "target_session_attrs": ("any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
}
_GREATEST = {
    "connect_timeout": 2**31 - 1,
    "connection_limit": 2**31 - 1,
    "keepalives": 2**31 - 1,
    "keepalives_count": 127,
    "keepalives_idle": 2**15 - 1,
    "keepalives_interval": 2**15 - 1,
    "tcp_user_timeout": 2**31 - 1,
}
_VARIABLES = {
    "host": "PGHOST",
    "port": "PGPORT",
    "sslcert": "PGSSLCERT",
    "sslcrl": "PGSSLCRL",
    "sslkey": "PGSSLKEY",
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
}
"""The variables that we need to see. asyncpg reads these and the others itself."""
_OLDER_NAMES_OF_SSLMODE = {
    "ssl": {"true": "require", "false": "disable"},
    "requiressl": {"1": "require", "0": "prefer"},
}


def parameters_in(after_scheme: str) -> dict[str, str]:
    """Returns a URL's parts and parameters by libpq's names, or raises Unavailable.

    A name that libpq does not have is kept, as a setting for the server, which refuses any that it lacks.
    """
    given = _written_in(after_scheme)
    for older, modes in _OLDER_NAMES_OF_SSLMODE.items():
        if mode := given.pop(older, None):
            given.setdefault("sslmode", modes.get(mode, mode))
    if service := given.pop("service", None):
        given = _of_service(service) | given
    if (address := given.pop("hostaddr", None)) and given.setdefault("host", address) != address:
        raise refused("hostaddr", "is not supported beside a host. Give only one of them.")
    if fallback := given.pop("fallback_application_name", None):
        given.setdefault("application_name", fallback)
    given = {name: value for name, each in _VARIABLES.items() if (value := os.environ.get(each))} | given
    return {
        name: checked
        for name, value in given.items()
        if (checked := _checked(name, value)) and name not in (*_ALREADY_SO, *_FOR_OTHER_DRIVERS)
    }


def refused(parameter: str, problem: str) -> Unavailable:
    return Unavailable(f"The database URL's {parameter} {problem}")


def _written_in(after_scheme: str) -> dict[str, str]:
    address, _, query = after_scheme.partition("?")
    url, pairs = _URL.fullmatch(address), [_PARAMETER.fullmatch(each) for each in query.split("&") if each]
    if not (url and all(pairs) and query.isprintable()):
        # Part of the password could be taken for a host, a port or a parameter, and be quoted.
        raise Unavailable(
            "Cannot read the database URL. Check its port and that each parameter is name=value, "
            "and percent-encode any of /?#@[] in its password."
        )
    hosts = [re.findall(_HOST, each)[0] for each in url["hosts"].split(",")]
    parts = [
        *((name, url[name]) for name in ("user", "password", "dbname")),
        ("host", ",".join(host.strip("[]") for host, _ in hosts)),
        ("port", ",".join(port for _, port in hosts)),
        *((pair[1], pair[2]) for pair in pairs if pair),
    ]
    # Unlike in a form, a plus sign is not a space.
    return {name: unquote(value) for name, value in parts if value}


def _of_service(name: str) -> dict[str, str]:
    file = os.environ.get("PGSERVICEFILE") or "~/.pg_service.conf"
    services = configparser.ConfigParser(interpolation=None)
    try:
        services.read_string(Path(file).expanduser().read_text())
        return dict(services[name])
    except (OSError, RuntimeError, UnicodeError, configparser.Error, KeyError):
        raise refused("service", f"cannot be read from {file}. Check its name, and that file.") from None


def _checked(name: str, value: str) -> str:
    """Returns the value in its usual spelling. No refusal quotes it, since it may be part of a password."""
    if name in _NOT_SUPPORTED:
        raise refused(name, "is not supported. Take it out.")
    if name in _GREATEST:
        if not re.fullmatch(r"[-+]?[0-9]{1,10}", value) or int(value) > _GREATEST[name]:
            raise refused(name, f"must be a whole number, up to {_GREATEST[name]}.")
        return str(max(0, int(value)))
    if choices := _CHOICES.get(name):
        if spelt := [each for each in choices if each.lower() == value.lower()]:
            return spelt[0]
        raise refused(name, f"can only be {' or '.join(choices)}.")
    return value
