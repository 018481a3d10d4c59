"""Real git repositories, and a remote on 127.0.0.1 that asks for a password."""

import base64
import json
import os
import re
import subprocess
import tempfile
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from wipline.plugins import ActionContext, Checkout, LaunchRequest, Sandbox
from wipline.plugins.local import lfs
from wipline.plugins.local.commit_and_push import CommitAndPush, CommitAndPushSettings
from wipline.plugins.local.executor import LocalExecutor, LocalSettings

TASK_ID = "workspace-060123456789ab"
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file:http",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


def git(folder, *arguments, stdin=""):
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=ENVIRONMENT, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


def commit(folder, name="file.txt", text="text\n"):
    """Write one file and commit it. Returns the commit."""
    Path(folder, name).write_text(text)
    git(folder, "add", "--", name)
    git(folder, "commit", "-m", f"Write {name}")
    return git(folder, "rev-parse", "HEAD")


def new_repository(folder):
    """One commit, of README.md, on `main`."""
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    commit(folder, "README.md", "first\n")
    return folder


def sh(folder, script, may_fail=False):
    """Run a script as an agent that is not confined."""
    environment = ENVIRONMENT | {"GIT_EDITOR": ":"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, errors="replace"
    )
    assert may_fail or done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


def files_in(folder):
    """The bytes of each file below a folder, and the target of each link, without any `.git`."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *names) if name != ".git"):
            if path.is_symlink() or path.is_file():
                found[str(path.relative_to(folder))] = (
                    bytes(path.readlink()) if path.is_symlink() else path.read_bytes()
                )
    return found


def fresh_clone(address, revision):
    """The files of a recursive clone that shares nothing with any other."""
    options = [
        word for key, value in lfs.FILTER.items() if lfs.is_installed() for word in ("-c", f"{key}={value}")
    ]
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "--no-local", "--no-checkout", address, ".")
        git(folder, *options, "checkout", revision)
        git(folder, *options, "submodule", "update", "--init", "--recursive")
        return files_in(folder)


def add_submodule(folder, path, address):
    """Add a submodule to a working copy, and push that if it has an origin."""
    git(folder, "submodule", "add", address, path)
    git(folder, "submodule", "update", "--init", "--recursive")
    sh(
        folder,
        "git commit -m 'Add a submodule'; if git remote | grep -q origin; then git push origin HEAD:main; fi",
    )


def new_bare(folder):
    """A bare repository with one commit on `main`, beside its working copy, which is returned too."""
    author = new_repository(folder.with_suffix(""))
    git(author, "clone", "--bare", ".", folder)
    git(author, "remote", "add", "origin", folder)
    return folder, author


def executable(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


async def prepare(
    work_dir, checkout=None, *, task_id=TASK_ID, title="Fix it", command=("agent",), sandbox=None, **settings
):
    """Ask the local executor for a workplace, with no server."""
    request = LaunchRequest(
        task_id=task_id,
        title=title,
        command=command,
        environment={"PATH": os.environ["PATH"], "FROM_PROFILE": "yes"},
        work_dir=work_dir,
        checkout=checkout,
        sandbox=sandbox or Sandbox(),
    )
    return replace(await LocalExecutor().prepare(LocalSettings(**settings), request), sandbox=request.sandbox)


async def end_turn(workplace, checkout):
    """Do what the server does after a turn. Returns the diff."""
    return await LocalExecutor().diff(await LocalExecutor().end_turn(workplace, checkout))


def in_diff(diff):
    """The names of the files that a diff changes."""
    return sorted(re.findall(r"^diff --git a/.* b/(.*)$", diff, re.MULTILINE))


def confined(workplace, script):
    """Run a script as a confined agent would, with none of the user's configuration."""
    command = workplace.sandbox.wrap(["sh", "-ec", script], workplace.folder, reading=workplace.read_paths)
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(command, cwd=workplace.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


async def commit_and_push(workplace, checkout, title="Fix it"):
    context = ActionContext(
        run_id="run", task_id=TASK_ID, title=title, http_for=None, place=workplace, checkout=checkout
    )
    await CommitAndPush().run(CommitAndPushSettings(), context)


class PrivateRemote:
    """Serves the repository `bare` at `url`. `author` is a working copy whose origin it is."""

    password = "the remote's $password"

    def __init__(self, folder):
        self.author = new_repository(folder / "author")
        self.bare = folder / "served" / "project.git"
        git(folder, "clone", "--bare", self.author, self.bare)
        git(self.author, "remote", "add", "origin", self.bare)
        self.passwords_seen = []
        self.intercept = None
        """Called with each request's handler. A true result says that it has dealt with the request."""

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_PrivateHandler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}/project.git"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def checkout(self, **fields):
        return Checkout(**{"repository_id": "project", "url": self.url, "secret": self.password} | fields)

    def publish(self, name="file.txt", text="text\n", *, ref="refs/heads/main", onto=None):
        """Point `ref` at a new commit on top of `onto`, by default `ref` itself. Returns the commit."""
        git(self.author, "fetch", "origin", onto or ref)
        git(self.author, "switch", "--detach", "FETCH_HEAD")
        made = commit(self.author, name, text)
        git(self.author, "push", "--force", "origin", f"HEAD:{ref}")
        return made

    def branches(self):
        return git(self.bare, "branch", "--format=%(refname:short)").splitlines()

    def read(self, branch, name):
        return git(self.bare, "show", f"{branch}:{name}")


class GitHandler(BaseHTTPRequestHandler):
    @property
    def password(self):
        scheme, _, encoded = self.headers.get("authorization", "").partition(" ")
        return base64.b64decode(encoded).decode().partition(":")[2] if scheme == "Basic" else None

    def serve_git(self, root, password):
        body = self._body()
        if self.password != password:
            self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
            return
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], env=ENVIRONMENT | variables, input=body, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200").split()[0]), headers, content)

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def log_message(self, *_):
        """Keep requests out of the test output."""


class _PrivateHandler(GitHandler):
    def __init__(self, remote, *args):
        self._remote = remote
        super().__init__(*args)

    def do_GET(self):
        remote = self._remote
        if self.password:
            remote.passwords_seen.append(self.password)
        if not (remote.intercept and remote.intercept(self)):
            if "/info/lfs/" in self.path and self.password == remote.password:
                self._serve_lfs()
            else:
                self.serve_git(remote.bare.parent, remote.password)

    do_POST = do_PUT = do_GET

    def _serve_lfs(self):
        """Keeps the contents where git-lfs does when it is given the bare repository's path."""
        body, oid = self._body(), self.path.rpartition("/")[2]
        if oid == "batch":
            asked, address = json.loads(body), f"{self._remote.url}/info/lfs/objects"
            asked.pop("transfers", None)
            for each in asked["objects"]:
                if asked["operation"] == "upload" or self._large_file(each["oid"]).exists():
                    each["actions"] = {asked["operation"]: {"href": f"{address}/{each['oid']}"}}
                else:
                    each["error"] = {"code": 404, "message": "No such object"}
            self.answer(200, {"Content-Type": "application/vnd.git-lfs+json"}, json.dumps(asked).encode())
            return
        file = self._large_file(oid)
        if self.command == "PUT":
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(body)
        self.answer(200, {}, b"" if body else file.read_bytes())

    def _large_file(self, oid):
        return self._remote.bare / "lfs/objects" / oid[:2] / oid[2:4] / oid
