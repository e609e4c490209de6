"""Finding out whether this Codex keeps a command's loopback private.

The proxy is experimental. If Codex ignored it, the same settings would open the whole network.
"""

import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from fable_runner.codex.client import Codex
from fable_runner.codex.permissions import Network, Rights

_SECONDS = 10
_PRIVATE = 73  # an exit code that neither Python nor Codex gives by itself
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
sys.exit({_PRIVATE})
"""


def probe_meanwhile(codex: Codex, rights: Rights) -> Callable[[], bool]:
    """Starts the probe. The function that it returns waits, and says whether the loopback is private.

    It is if the command had its own network namespace, and reached our listener neither directly nor by the proxy.
    """
    if sys.platform != "linux" or rights.network.allow_sockets or rights.listed_profiles:
        return lambda: False
    try:
        with ExitStack() as stack:
            # The sandbox leaves placeholders in its folder for a moment, so that is not the project.
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            python = [os.path.realpath(sys.executable), "-I", "-S", "-c", _PROBE]
            probe = [*python, os.readlink(_NAMESPACE), str(listener.getsockname()[1])]
            argv = codex.sandboxed(probe, rights._replace(loopback_is_private=True).for_sandbox(folder, Network.CLOSED))
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(argv, cwd=folder, env=codex.env, stdin=quiet, stdout=quiet, stderr=quiet)
            return partial(_verdict, process, listener, stack.pop_all())
    except OSError:
        return lambda: False


def _verdict(process: subprocess.Popen[bytes], listener: socket.socket, resources: ExitStack) -> bool:
    with resources:
        try:
            code = process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            return False
        was_reached = select.select([listener], [], [], 0)[0]
    return code == _PRIVATE and not was_reached
