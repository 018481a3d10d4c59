"""Runs inside a sandbox: it listens on the sandbox's loopback, hands those sockets out, and starts a command.

    python launcher.py CHANNEL 'IP PORT,IP PORT' COMMAND...

The server accepts the connections from outside, so nothing of ours stays in the sandbox.
"""

import os
import signal
import socket
import sys


def hand_out_listeners(channel: socket.socket, addresses: str) -> None:
    listeners = []
    for ip, port in map(str.split, addresses.split(",")):
        try:
            family = socket.AF_INET6 if ":" in ip else socket.AF_INET
            listeners.append(socket.create_server((ip, int(port)), family=family))
        except OSError as error:
            sys.exit(f"The sandbox cannot pass on port {port} ({error.strerror}). Use one above 1023.")
    socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])


def main(channel: str, addresses: str, *command: str) -> None:
    with socket.socket(fileno=int(channel)) as connected:
        hand_out_listeners(connected, addresses)
    # The command would inherit these as ignored: two from Python, and one from bubblewrap.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        advice = "Install it, or add its folder to the profile's paths to read."
        sys.exit(f"Cannot run {command[0]} in the sandbox: {error.strerror}. {advice}")


if __name__ == "__main__":
    main(*sys.argv[1:])
