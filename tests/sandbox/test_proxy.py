"""The sandbox's proxy. Names are looked up in a table, and every connection goes to a port of the test's."""

import asyncio
import os
import ssl
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

import httpx2
import pytest

from support.internet import internet
from support.sandboxes import web_server
from wipline.runtime.sandbox import proxy
from wipline.runtime.sandbox.addresses import Address
from wipline.runtime.sandbox.network import BOARD, PROXY, Network

PUBLIC = "127.0.0.1"
NAMES = {"public.test": [PUBLIC], "inner.test": ["127.0.0.2"], "both.test": [PUBLIC, "127.0.0.2"]}


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The names that the proxy has looked up. Here one address of the loopback counts as public."""
    names = []

    async def look_up(host):
        names.append(host)
        return NAMES.get(host, [])

    monkeypatch.setattr(proxy, "_look_up", look_up)
    monkeypatch.setattr(proxy, "is_public", lambda ip, _: ip == PUBLIC)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return names


@pytest.fixture
async def site():
    async with web_server({"/page?a=1": b"The page", "/large": bytes(range(256)) * 2**15}) as server:
        yield server


@asynccontextmanager
async def through_proxy(*named, has_internet=True, board=None, **options):
    """A client, with the addresses that were `refused` and the proxy's `port`."""
    refused = []

    async def on_refusal(address):
        refused.append(str(address))

    async def serve(reader, writer):
        with closing(writer):
            await proxy.Proxy(named, has_internet, on_refusal, board).serve(reader, writer)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    with closing(server):
        async with httpx2.AsyncClient(proxy=f"http://127.0.0.1:{port}", trust_env=False, **options) as client:
            client.refused, client.port = refused, port
            yield client


async def sent(port, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(request)
        return await reader.read()


async def test_a_public_host_is_reached_at_the_address_that_was_checked(site, looked_up):
    async with through_proxy(verify=False) as client:
        headers = {"Proxy-Authorization": "Basic x"}
        page = await client.get(f"http://public.test:{site.port}/page?a=1", headers=headers)
        large = await client.get(f"http://public.test:{site.port}/large")
        tunnel = f"CONNECT public.test:{site.port} HTTP/1.1\r\n\r\nGET /page?a=1 HTTP/1.1\r\n\r\n"
        tunnelled = await sent(client.port, tunnel.encode())

    assert (page.text, large.content) == ("The page", bytes(range(256)) * 2**15)
    assert tunnelled.startswith(b"HTTP/1.1 200 OK\r\n\r\n") and tunnelled.endswith(b"The page")
    assert "proxy-" not in site.heads[0].lower()
    assert (looked_up, client.refused) == (["public.test"] * 3, [])


@pytest.mark.parametrize("host", ["inner.test", "both.test"])
async def test_a_name_with_any_private_address_is_refused_with_the_remedy(site, host):
    async with through_proxy(verify=False) as client:
        answer = await client.get(f"http://{host}:{site.port}/page?a=1")
        tunnelled = await sent(client.port, f"CONNECT {host}:{site.port} HTTP/1.1\r\n\r\n".encode())

    assert (answer.status_code, "addresses to reach" in answer.text) == (403, True)
    assert tunnelled.startswith(b"HTTP/1.1 403")
    assert (site.heads, client.refused) == ([], [f"{host}:{site.port}"] * 2)


async def test_without_the_internet_only_named_addresses_are_reached_and_no_name_is_looked_up(
    site, looked_up
):
    async with through_proxy(Address("127.0.0.1", site.port), has_internet=False, verify=False) as client:
        urls = [f"http://{host}:{site.port}/page?a=1" for host in ("127.0.0.1", "public.test")]
        statuses = [(await client.get(url)).status_code for url in urls]

    assert (statuses, looked_up) == ([200, 403], [])


async def test_a_host_that_does_not_exist_or_answer_is_not_called_refused():
    async with web_server({}) as gone:
        pass
    async with through_proxy(verify=False) as client:
        answers = [
            await client.get(f"http://{host}:{gone.port}/") for host in ("nowhere.test", "public.test")
        ]

    assert [answer.status_code for answer in answers] == [502, 502]
    assert "no host nowhere.test" in answers[0].text
    assert client.refused == []


@pytest.mark.parametrize(
    "line",
    [
        *(b"GET / HTTP/1.1", b"CONNECT public.test HTTP/1.1", b"CONNECT public.test:99999 HTTP/1.1"),
        *(b"GET ftp://public.test/ HTTP/1.1", b"CONNECT <b>:80 HTTP/1.1", b"\x16\x03\x01"),
        b"GET http://public.test/ HTTP/1.1\r\nA: b\n\nGET http://inner.test/ HTTP/1.1",
    ],
)
async def test_what_is_no_request_for_a_proxy_gets_a_400(line, looked_up):
    async with through_proxy(verify=False) as client:
        assert (await sent(client.port, line + b"\r\n\r\n")).startswith(b"HTTP/1.1 400")
    assert looked_up == []


@pytest.mark.slow
async def test_it_goes_through_the_servers_own_proxy_and_still_refuses(site, tmp_path, monkeypatch):
    async with internet(tmp_path, {"unknown.test": site.port, "inner.test": site.port}) as company:
        monkeypatch.setenv("https_proxy", company.url.replace("//", "//name:pass%40word@"))
        async with through_proxy(verify=ssl.create_default_context(cafile=company.authority)) as client:
            assert (await client.get("https://unknown.test/page?a=1")).text == "The page"
            for host in ("inner.test", "intranet"):
                with pytest.raises(httpx2.ProxyError):
                    await client.get(f"https://{host}/page?a=1")

    (head,) = company.heads
    assert "Proxy-Authorization: Basic bmFtZTpwYXNzQHdvcmQ=" in head


@pytest.mark.parametrize(
    "first",
    [
        b"CONNECT public.test:443 HTTP/1.1\r\n\r\n",
        b"POST http://public.test/ HTTP/1.1\r\nContent-Length: 2\r\n\r\nab",
    ],
    ids=["a refused tunnel", "a body"],
)
async def test_the_servers_own_proxy_gets_no_request_that_was_not_checked(monkeypatch, first):
    received = asyncio.Queue()

    async def refuse(reader, writer):
        with closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            writer.write_eof()
            received.put_nowait(head + await reader.read())

    with closing(company := await asyncio.start_server(refuse, "127.0.0.1", 0)):
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"127.0.0.1:{company.sockets[0].getsockname()[1]}")
        async with through_proxy(verify=False) as client:
            await sent(client.port, first + b"GET http://inner.test/ HTTP/1.1\r\n\r\n")
            seen = await received.get()

    assert b"public.test" in seen and b"inner.test" not in seen
    assert seen.endswith(first[-2:])


async def test_the_board_is_never_reached_through_the_servers_own_proxy(site, monkeypatch):
    board = Address("127.0.0.1", site.port)
    async with web_server({}) as company:
        monkeypatch.setattr(proxy, "_upstream_for", lambda _: urlsplit(f"http://127.0.0.1:{company.port}"))
        async with through_proxy(board, board=board, verify=False) as client:
            assert (await client.get(f"http://{board}/page?a=1")).text == "The page"


def test_a_model_at_every_address_of_the_host_is_passed_on_at_the_loopback():
    assert ("127.0.0.1", 4000) in Network(named=[Address("0.0.0.0", 4000)], on_refusal=None).ports


def test_a_board_on_the_loopback_gets_a_port_of_its_own_and_any_other_goes_through_the_proxy():
    local, remote = (
        Network(board_url=url, on_refusal=None) for url in ("http://127.0.0.1:80/at", "https://board.test")
    )

    assert (local.board_url_inside, [*local.ports]) == (f"http://{BOARD}/at", [BOARD, PROXY])
    assert (remote.board_url_inside, [*remote.ports]) == ("https://board.test", [PROXY])
    assert remote.ports[PROXY].__self__.named == {("board.test", 443)}
