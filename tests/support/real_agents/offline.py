"""Runs a program in a network of its own, where only some ports of the host's loopback can be reached.

    python offline.py PORT COMMAND...

Those are PORT, and the one in WIPLINE_URL. Their listeners are made inside, and served from outside.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def leave_the_network():
    user, group = os.geteuid(), os.getegid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        sys.exit(f"Cannot make a network namespace: {os.strerror(ctypes.get_errno())}.")
    if user:
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path("/proc/self", name).write_text(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def in_a_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def copy(source, target):
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def serve(listener):
    while True:
        inside, _ = listener.accept()
        try:
            outside = socket.create_connection(listener.getsockname())
        except OSError:
            inside.close()
        else:
            in_a_thread(copy, inside, outside)
            in_a_thread(copy, outside, inside)


def relay(channel):
    for stream in range(3):
        os.close(stream)
    for descriptor in socket.recv_fds(channel, 1, 8)[1]:
        in_a_thread(serve, socket.socket(fileno=descriptor))
    # The program holds the other end, so this returns when it has gone.
    channel.recv(1)
    os._exit(0)


def main(port, *command):
    ports = filter(str.isdecimal, {port, os.environ.get("WIPLINE_URL", "").rpartition(":")[2]})
    ours, theirs = socket.socketpair()
    if os.fork() == 0:
        ours.close()
        relay(theirs)
    leave_the_network()
    listeners = [socket.create_server(("127.0.0.1", int(each))) for each in ports]
    socket.send_fds(ours, [b"."], [listener.fileno() for listener in listeners])
    ours.set_inheritable(True)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
