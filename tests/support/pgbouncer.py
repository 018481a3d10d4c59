"""A throwaway PgBouncer before a cluster."""

import asyncio
import os
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.postgres import free_port


def find_pgbouncer():
    if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
        pytest.skip("Install PgBouncer, as `pgbouncer` on PATH, to run this test.")
    return program


def keeps_prepared_statements():
    """Whether this PgBouncer can, which it learnt in 1.21."""
    version = subprocess.check_output([find_pgbouncer(), "--version"], text=True).split()[1]
    return [*map(int, version.split(".")[:2])] >= [1, 21]


@asynccontextmanager
async def pooled(cluster, url, **settings):
    """Yields the URL of the same database through a pool."""
    port = free_port()
    with TemporaryDirectory(prefix="wipline-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text('"wipline" ""\n')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "trust", "auth_file": folder / "users"}
        settings |= {"log_connections": 0, "log_disconnections": 0}
        if os.geteuid() == 0:
            # PgBouncer refuses to run as root.
            settings["user"] = "nobody"
        lines = ["[databases]", f"* = host=127.0.0.1 port={cluster.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (folder / "ini").write_text("\n".join(lines))
        process = await asyncio.create_subprocess_exec(
            find_pgbouncer(), folder / "ini", cwd=folder, stderr=subprocess.PIPE
        )
        try:
            await process.stderr.readuntil(b"process up")
            yield url.replace(f":{cluster.port}/", f":{port}/")
        finally:
            if process.returncode is None:
                process.kill()
            await process.communicate()
