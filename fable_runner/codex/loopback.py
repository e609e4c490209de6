"""Finding out whether this Codex keeps a command's loopback private.

The proxy is experimental. If Codex ignored it, the same settings would open the whole network.
"""

import os
import select
import socket
import subprocess
import sys
import tempfile

from fable_runner.codex.client import Codex
from fable_runner.codex.permissions import Network, Rights

_SECONDS = 10
_NAMESPACE = "/proc/self/ns/net"
_PROBE = f"""
import os, socket, sys
namespace, port = sys.argv[1], int(sys.argv[2])
assert os.readlink({_NAMESPACE!r}) != namespace
with socket.socket() as direct:
    assert direct.connect_ex(("127.0.0.1", port))
with socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(own.getsockname()).close()
proxy = ("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2]))
for host in (f"127.0.0.1:{{port}}", f"localhost:{{port}}"):
    for request in (f"GET http://{{host}}/", f"CONNECT {{host}}"):
        with socket.create_connection(proxy, 2) as connection:
            connection.sendall(f"{{request}} HTTP/1.1\\r\\nHost: {{host}}\\r\\n\\r\\n".encode())
            assert connection.makefile("rb").readline().split()[1] == b"403"
print("private")
"""


def can_be_private(codex: Codex, rights: Rights) -> bool:
    """True if a command had its own network namespace, and reached our listener neither directly nor by the proxy."""
    if sys.platform != "linux" or rights.network.allow_sockets or rights.listed_profiles:
        return False
    try:
        # The sandbox leaves placeholders in its folder for a moment, so that is not the project.
        with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
            python = [os.path.realpath(sys.executable), "-I", "-S", "-c", _PROBE]
            probe = [*python, os.readlink(_NAMESPACE), str(listener.getsockname()[1])]
            argv = codex.sandboxed(probe, rights._replace(loopback_is_private=True).for_sandbox(folder, Network.CLOSED))
            done = subprocess.run(argv, cwd=folder, env=codex.env, input=b"", capture_output=True, timeout=_SECONDS)
            was_reached = select.select([listener], [], [], 0)[0]
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.stdout.split() == [b"private"] and not was_reached
