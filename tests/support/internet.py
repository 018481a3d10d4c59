"""A stand-in for the internet: a proxy on 127.0.0.1 that serves named hosts from the test's own ports."""

import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from types import SimpleNamespace


@asynccontextmanager
async def internet(folder, ports):
    """`ports` has the plain HTTP port for each host's HTTPS. It has `url`, `authority` and `heads`."""
    authority, context = _certificates(folder, ports)
    heads = []
    server = await asyncio.start_server(partial(_tunnel, ports, context, heads), "127.0.0.1", 0)
    try:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield SimpleNamespace(url=url, authority=authority, heads=heads)
    finally:
        server.close()


async def _tunnel(ports, context, heads, reader, writer):
    with suppress(OSError, asyncio.IncompleteReadError), closing(writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        method, target, *_ = head.split()
        if method != "CONNECT" or (host := target.removesuffix(":443")) not in ports:
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await writer.start_tls(context)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", ports[host])
        with closing(far_writer):
            sending = asyncio.create_task(_copy(reader, far_writer))
            await _copy(far_reader, writer)
            sending.cancel()


async def _copy(source, target):
    with suppress(OSError, RuntimeError):
        while chunk := await source.read(2**16):
            target.write(chunk)


def _certificates(folder, hosts):
    def make(name, *more):
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key")
        command = ("openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *more)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("authority", "-addext", "keyUsage=keyCertSign")
    names = ",".join(f"DNS:{host}" for host in hosts)
    extensions = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
    make("hosts", "-CA", "authority.pem", "-CAkey", "authority.key", *extensions)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "hosts.pem", folder / "hosts.key")
    return folder / "authority.pem", context
