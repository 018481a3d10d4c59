"""PostgreSQL URLs as hosting providers print them, on a cluster that demands TLS and a password."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import asyncpg
import pytest

from support.board import Board
from support.client import OWNER_TOKEN
from support.postgres import Cluster, find_binaries
from support.programs import client_of, complaint_of
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.postgres_connections import Connector
from wipline.domain.core.storage.postgres_urls import parameters_in
from wipline.domain.core.storage.snapshots import in_a_snapshot
from wipline.internals.asyncpg import socket_of
from wipline.migrations import explained

PASSWORD = "hunter2/p@ss:w?rd#%+ é"
ENCODED = quote(PASSWORD, safe="")


async def _create_the_customer(cluster):
    connection = await asyncpg.connect(cluster.url())
    await connection.execute(f"CREATE ROLE customer LOGIN PASSWORD '{PASSWORD}'")
    await connection.execute("CREATE ROLE certified LOGIN")
    await connection.execute("CREATE DATABASE board OWNER customer")
    folder = await connection.fetchval("SHOW data_directory")
    await connection.close()
    return Path(folder)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The server's, which signs itself. Its key is beside it, and it is also the client's."""
    if not shutil.which("openssl"):
        pytest.skip("Install OpenSSL, as `openssl` on PATH, to run this test.")
    folder = tmp_path_factory.mktemp("certificate")
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=certified -addext subjectAltName=IP:127.0.0.1"
        " -keyout server.key -out server.crt"
    )
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
    return folder / "server.crt"


@pytest.fixture(scope="module")
def hosted(postgres, certificate):
    """Its host and port."""
    with Cluster(find_binaries()) as cluster:
        folder = asyncio.run(_create_the_customer(cluster))
        for name in ("server.key", "server.crt"):
            shutil.copy(certificate.with_name(name), folder)
            os.chown(folder / name, folder.stat().st_uid, -1)
            (folder / name).chmod(0o600)
        (folder / "pg_hba.conf").write_text(
            "hostssl all customer 127.0.0.1/32 scram-sha-256\nhostssl all certified 127.0.0.1/32 cert\n"
        )
        (folder / "postgresql.auto.conf").write_text("ssl = on\nssl_ca_file = 'server.crt'\n")
        cluster.stop()
        cluster.start()
        yield f"127.0.0.1:{cluster.port}"


@pytest.fixture
def url(hosted, home, monkeypatch):
    """The customer's, for a user with none of libpq's files or variables."""
    monkeypatch.setenv("HOME", str(home))
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    return f"postgres://customer:{ENCODED}@{hosted}/board"


async def answer_at(url, expression="current_user"):
    with explained("open the database"):
        return await in_a_snapshot(url, lambda each: each.exec_driver_sql(f"SELECT {expression}").scalar())


async def complaint_about(wipline, url):
    complaint = await complaint_of(wipline("serve", "--database-url", url))
    assert "hunter2" not in complaint
    return complaint


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        ("postgres", ""),
        ("postgresql", "?sslmode=require&channel_binding=require"),
        ("postgresql+asyncpg", "?ssl=true"),
        ("postgres", "?schema=public&connection_limit=5&connect_timeout=10&application_name=board\n"),
        ("postgres", "?sslmode=verify-full&sslrootcert=system&gssencmode=disable&keepalives=1"),
    ],
)
async def test_a_url_is_taken_as_it_was_printed(wipline, home, hosted, certificate, scheme, options):
    url = f"{scheme}://customer:{ENCODED}@{hosted}/board{options}"
    variables = {"WIPLINE_DATABASE_URL": url, "WIPLINE_TOKEN": OWNER_TOKEN, "SSL_CERT_FILE": certificate}

    async with wipline("serve", **variables) as server, client_of(server) as client:
        assert await (await Board.new(client)).steps("Todo")
    assert list(home.rglob("*.db")) == []


async def test_a_url_that_requires_tls_does_not_connect_without_it(wipline, postgres):
    assert "SSL" in await complaint_about(wipline, f"{postgres.url()}?sslmode=require")


async def test_a_wrong_password_is_one_line_without_the_password(wipline, hosted):
    complaint = await complaint_about(wipline, f"postgres://customer:hunter2@{hosted}/board")

    assert "password authentication failed" in complaint


async def test_a_misspelt_database_is_one_line_that_names_it(wipline, hosted):
    complaint = await complaint_about(wipline, f"postgres://customer:{ENCODED}@{hosted}/baord")

    assert '"baord" does not exist' in complaint


async def test_a_database_that_cannot_be_reached_is_one_line(wipline):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"postgres://customer:hunter2@127.0.0.1:{not_listening.getsockname()[1]}/board"

        assert "Check --database-url" in await complaint_about(wipline, url)


@pytest.mark.parametrize("beginning", ["postgress://", "mysql://", ""])
async def test_a_url_of_another_kind_is_one_line_that_shows_the_right_form(wipline, hosted, beginning):
    complaint = await complaint_about(wipline, f"{beginning}customer:hunter2@{hosted}/board")

    assert "postgres://user:password@host/name" in complaint


@pytest.mark.parametrize(
    "password", ["hunter2/more", "hunter2?more", "hunter2#more", "more[hunter2]", "a@b:hunter2"]
)
async def test_a_password_that_was_not_encoded_is_one_line_with_no_part_of_it(wipline, hosted, password):
    complaint = await complaint_about(wipline, f"postgres://customer:{password}@{hosted}/board")

    assert "percent-encode" in complaint


async def test_the_systems_authorities_are_checked_with_the_hosts_name(url, hosted, certificate, monkeypatch):
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await answer_at(f"{url}?sslrootcert=system")
    with pytest.raises(Unavailable, match=r"channel_binding=require is met by .* as sslrootcert"):
        await answer_at(f"{url}?sslmode=require&channel_binding=require")
    assert await answer_at(f"{url}?channel_binding=require&sslrootcert={certificate}") == "customer"

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    for asking in ("sslrootcert=system", "channel_binding=require"):
        with pytest.raises(Unavailable, match="not valid for 'localhost'"):
            await answer_at(f"{url.replace('127.0.0.1', 'localhost')}?{asking}")
    version = "version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
    assert await answer_at(f"{url}?sslrootcert=system&ssl_max_protocol_version=TLSv1.2", version) == "TLSv1.2"
    monkeypatch.setenv("PGSSLROOTCERT", "system")
    files = f"sslcert={certificate}&sslkey={certificate.with_suffix('.key')}"
    assert await answer_at(f"postgres://certified@{hosted}/board?{files}") == "certified"


async def test_parameters_mean_what_they_do_to_libpq(url, hosted, home):
    host, port = hosted.split(":")
    account = f"user=customer&password={ENCODED}&dbname=board"
    (home / ".pg_service.conf").write_text(f"[ours]\nhost={host}\nport={port}\napplication_name=served\n")
    harmless = (
        "client_encoding=UTF8&gssdelegation=0&gssencmode=prefer&load_balance_hosts=disable&replication=off"
        "&max_protocol_version=latest&min_protocol_version=3.0&sslcertmode=allow&sslcompression=0&sslsni=1"
        "&requiressl=1&channel_binding=prefer&krbsrvname=postgres&sslnegotiation=postgres&keepalives=0"
    )
    names = {
        f"{url}?{harmless}": "",
        f"{url}?application_name=a+b%20c&fallback_application_name=other": "a+b c",
        f"{url}?fallback_application_name=other&target_session_attrs=prefer-standby": "other",
        f"{url}?options=-c%20application_name%3Dset&connect_timeout=0": "set",
        f"postgres://nobody:wrong@{host}:1/nothing?port={port}&{account}": "",
        f"postgres://?hostaddr={host}&port={port}&{account}": "",
        f"postgres://?service=ours&{account}": "served",
    }

    assert {each: await answer_at(each, "current_setting('application_name')") for each in names} == names


async def test_a_silent_host_gets_connect_timeout_and_then_the_next_is_tried(url, hosted):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        both = url.replace(hosted, f"127.0.0.1:{silent.getsockname()[1]},{hosted}")

        assert await asyncio.wait_for(answer_at(f"{both}?connect_timeout=2"), 9) == "customer"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has all these options.")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": 30_000}),
        ("keepalives_idle=61&keepalives_interval=7", {"TCP_KEEPIDLE": 61, "TCP_KEEPINTVL": 7}),
        ("keepalives_count=4", {"TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 0}),
        ("keepalives=1&tcp_user_timeout=9000", {"TCP_USER_TIMEOUT": 9_000}),
        ("keepalives=0", {}),
    ],
)
async def test_keepalives_reach_the_socket(url, options, expected):
    connection = await Connector(parameters_in(f"{url.removeprefix('postgres://')}?{options}")).connect()
    link = socket_of(connection)

    assert bool(link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) == bool(expected)
    assert {name: link.getsockopt(socket.IPPROTO_TCP, getattr(socket, name)) for name in expected} == expected
    await connection.close()


CANNOT_BE_HONOURED = """
    channel_binding=require&sslmode=disable channel_binding=maybe client_encoding=LATIN1 connect_timeout=soon
    gssdelegation=1 gssencmode=require gsslib=other host=%40abstract hostaddr=127.0.0.1&host=localhost
    keepalives=yes keepalives_count=500 keepalives_idle=1.5 keepalives_interval=99999
    max_protocol_version=2.0 min_protocol_version=3.2 oauth_client_id=a oauth_client_secret=hunter2
    oauth_issuer=a oauth_scope=a port=70000 port=1,2 replication=database require_auth=scram-sha-256
    requirepeer=postgres scram_client_key=hunter2 scram_server_key=hunter2 service=missing sslcert=/no/file
    sslcertmode=require sslcompression=1 sslcrl=/no/file sslcrldir=/ sslkey=/no/file sslkeylogfile=/no/file
    sslmode=always sslnegotiation=quick sslrootcert=/no/file sslrootcert=system&sslmode=require sslsni=0
    ssl_max_protocol_version=9 ssl_min_protocol_version=SSLv3 target_session_attrs=best tcp_user_timeout=long
    load_balance_hosts=random sslmdoe=require
"""


async def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(url):
    for options in CANNOT_BE_HONOURED.split():
        with pytest.raises(Unavailable, match=options.partition("=")[0]) as refusal:
            await answer_at(f"{url}?{options}")
        assert "hunter2" not in str(refusal.value)
