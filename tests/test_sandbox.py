"""What workers and checks get beyond the person's sandbox, and what they still cannot reach."""

import json
import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import unittest
from unittest import mock

from runner_support import RunnerCase, task
from support import PYTHON, ROOT, card, needs_codex, posix_only

from fable_runner.codex import loopback
from fable_runner.codex.exec import Events, exec_args
from fable_runner.codex.failure import Cause
from fable_runner.codex.permissions import Network
from fable_runner.lab.model import script, shell
from fable_runner.plan.access import read_access
from fable_runner.run import limits
from fable_runner.system.process import Exit
from fable_runner.workspace.repository import Repository

linux_only = unittest.skipUnless(sys.platform == "linux", "only Linux has the private loopback")
PROFILE = ('default_permissions = "mine"\n', '[permissions.mine]\nextends = ":workspace"\n')
PLAIN = ("", "")
SERVE = """
import asyncio, socket
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
print(asyncio.run(asyncio.to_thread(str.upper, "served")))
"""
REACH = """
import os, socket, sys
from contextlib import suppress
with suppress(OSError):
    socket.create_connection(("127.0.0.1", {port}))
with suppress(OSError, KeyError), socket.socket() as proxy:
    proxy.connect(("127.0.0.1", int(os.environ["HTTP_PROXY"].rpartition(":")[2])))
    proxy.sendall(b"CONNECT 127.0.0.1:{port} HTTP/1.1\\r\\nHost: 127.0.0.1:{port}\\r\\n\\r\\n")
    proxy.recv(1)
"""


@needs_codex
@posix_only
class SandboxCase(RunnerCase):
    def setUp(self):
        super().setUp()
        self.base = self.lab.config.read_text()
        self.enterContext(mock.patch.dict(os.environ, self.lab.env, clear=True))
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.write("serve.py", SERVE)
        self.write("reach.py", REACH.format(port=self.listener.getsockname()[1]))
        self.commit()

    def configure(self, top="", tables="", plain=""):
        table = "[sandbox_workspace_write]\n"
        self.lab.config.write_text(top + self.base.replace(table, table + plain) + tables)

    def was_reached(self):
        reached = False
        while select.select([self.listener], [], [], 0)[0]:
            self.listener.accept()[0].close()
            reached = True
        return reached

    def rights(self):
        self.codex, rights, _ = read_access(Repository(str(self.project)), [], None)
        return rights._replace(loopback_is_private=loopback.probe_meanwhile(self.codex, rights)())

    def sandboxed(self, args, *argv, cwd=None):
        done = self.lab.run(*self.codex.sandboxed(list(argv), args), cwd=cwd or self.project)
        return done.stdout + done.stderr

    def seen_by_a_model(self, args, command):
        self.lab.server.model = script(shell(command))
        self.lab.run(*self.codex.argv(*exec_args(str(self.project), args, None, None, None)), input="Go.", check=True)
        return self.lab.server.requests[-1].texts[-1]


@linux_only
class Loopback(SandboxCase):
    def test_workers_and_checks_have_it_and_reach_nothing_outside(self):
        for config in (PLAIN, PROFILE):
            with self.subTest(config):
                self.configure(*config)
                self.ledger(card("a", f"{PYTHON} serve.py && {PYTHON} reach.py"))
                self.cards(a=[shell(f"{PYTHON} serve.py; {PYTHON} reach.py")])
                self.fable("run")
                self.assertIn("SERVED", self.asked["a"][-1].texts[-1])
                self.assertFalse(self.was_reached())

    def test_a_config_file_that_a_worker_wrote_opens_nothing(self):
        self.configure(tables=f'[projects."{self.project}"]\ntrust_level = "trusted"\n')
        rights = self.rights()
        opening = "sandbox_workspace_write.network_access = true\n"
        for more in ("", 'features.network_proxy.domains = { "127.0.0.1" = "allow" }\n'):
            self.write("api/.codex/config.toml", opening + more)
            for each in (rights, rights._replace(loopback_is_private=False)):
                with self.subTest(more=more, private=each.loopback_is_private):
                    folder = self.project / "api"
                    printed = self.sandboxed(each.for_sandbox(str(folder)), sys.executable, "../reach.py", cwd=folder)
                    self.assertEqual(printed, "")
                    self.assertFalse(self.was_reached())

    def test_the_persons_settings_hold_unless_the_network_is_closed(self):
        proxy = '[features.network_proxy]\nenabled = true\ndomains = { "127.0.0.1" = "allow" }\n'
        configs = (
            ("", "", "network_access = true\n"),
            ("", proxy, "network_access = true\n"),
            (PROFILE[0], PROFILE[1] + "network.enabled = true\n"),
        )
        for config in configs:
            with self.subTest(config):
                self.configure(*config)
                rights, folder = self.rights(), str(self.project)
                self.assertTrue(rights.has_network)
                self.sandboxed(rights.for_sandbox(folder), sys.executable, "reach.py")
                self.assertTrue(self.was_reached())
                for each in (rights, rights._replace(loopback_is_private=False)):
                    closed = each.for_sandbox(folder, Network.CLOSED)
                    self.assertEqual(self.sandboxed(closed, sys.executable, "reach.py"), "")
                    self.assertFalse(self.was_reached())
                closed = rights.for_sandbox(folder, Network.CLOSED)
                self.assertIn("SERVED", self.sandboxed(closed, sys.executable, "serve.py"))

    def test_a_network_that_the_person_turned_off_stays_off(self):
        self.configure(plain="network_access = false\n")
        rights = self.rights()
        printed = self.sandboxed(rights.for_sandbox(str(self.project)), sys.executable, "serve.py")
        self.assertIn("PermissionError", printed)

    def test_the_probe_rejects_a_codex_that_ignores_or_loosens_the_proxy(self):
        rights = self.rights()
        self.assertTrue(rights.loopback_is_private)
        for change in ({"enabled": False}, {"domains": {"127.0.0.1": "allow"}}, {"domains": 1}):
            with self.subTest(change), mock.patch.dict("fable_runner.codex.network.CLOSED_PROXY", change):
                self.assertFalse(loopback.probe_meanwhile(self.codex, rights)())

    def test_a_models_command_outlives_a_request_to_the_outside(self):
        fetch = f"{PYTHON} -c \"import urllib.request; urllib.request.urlopen('http://a.invalid')\""
        seen = self.seen_by_a_model(self.rights().for_exec(str(self.project), True), f"{fetch}; echo went $((1+1))")
        self.assertIn("went 2", seen)

    def test_the_lines_that_doctor_shows_give_a_session_the_same(self):
        inside = f"import sys; sys.path[0] = {str(ROOT)!r}; from fable_runner.codex import sandbox as s"
        inside = shlex.join([sys.executable, "-c", f"{inside}; print('inside:', s.is_inside())"])
        self.base = self.base.replace("[sandbox_workspace_write]\nexclude_slash_tmp = true\n", "")
        for top, tables in (('sandbox_mode = "workspace-write"\n', ""), PROFILE):
            with self.subTest(top):
                self.configure(top, tables)
                checks = json.loads(self.fable("doctor", "--json", code=1))["checks"]
                (lines,) = [check["lines"] for check in checks if check["name"] == "loopback"]
                self.configure(top, tables + "\n".join(lines))
                rights = self.rights()
                self.assertFalse(rights.has_network)
                seen = self.seen_by_a_model([], f"{PYTHON} serve.py; {inside}")
                self.assertIn("SERVED", seen)
                self.assertIn("inside: True", seen)
                self.sandboxed([], sys.executable, "reach.py")
                self.assertFalse(self.was_reached())
                self.assertNotIn("loopback", self.fable("doctor", code=1))


class Variables(SandboxCase):
    def test_they_pass_every_policy_and_start_up_file(self):
        for name in (".bash_profile", ".bashrc", ".zprofile"):
            (self.lab.root / name).write_text("export PATH=/own:$PATH VIRTUAL_ENV=/own\n")
        self.write("bin/pytest", "#!/bin/sh\necho copy:$VIRTUAL_ENV:$MINE:\n").chmod(0o755)
        variables = {"PATH": f"{self.project}/bin:/usr/bin:/bin", "VIRTUAL_ENV": "/copy"}
        policies = ('inherit = "core"', 'include_only = ["HOME", "MINE"]', 'filters = { MINE = "include" }')
        for rule, snapshot in zip(policies, ("false", "true", "false"), strict=True):
            with self.subTest(rule):
                self.configure(tables=f'[shell_environment_policy]\n{rule}\nset = {{ VIRTUAL_ENV = "", MINE = "m" }}\n')
                rights, folder = self.rights(), str(self.project)
                args = [*rights.for_exec(folder, True, variables), "-c", f"features.shell_snapshot={snapshot}"]
                self.assertIn("copy:/copy:m:", self.seen_by_a_model(args, "pytest"))
                self.assertIn(
                    "copy:/copy:m:", self.sandboxed(rights.for_sandbox(folder, variables=variables), "pytest")
                )


class Hidden(SandboxCase):
    def test_they_cannot_be_read_and_never_keep_a_command_from_starting(self):
        copy = self.lab.root / "copy"
        self.git("clone", "-q", ".", str(copy))
        (copy / "src").mkdir()
        for name in ("src/a", "api/.env", "src/key", "odd[1]", "vault/inner/a", *(f"z{n}" for n in range(500))):
            self.write(name, "SECRET")
        (self.project / "link").symlink_to(copy)
        more = [self.project / "gone", self.project / "src/a", self.project / "vault/inner", self.lab.root]
        hidden = [str(path) for path in [*self.project.iterdir(), *more] if path.name != "vault"]
        rules = '"**/.env" = "deny", "src/key" = "deny", "src/missing" = "deny", vault = "deny"'
        profile = (PROFILE[0], PROFILE[1] + f'filesystem.":workspace_roots" = {{ {rules} }}\n')
        for config in (PLAIN, ("", "", f'writable_roots = ["{self.project}"]\n'), profile):
            with self.subTest(config):
                self.configure(*config)
                args = self.rights().for_sandbox(str(copy), Network.CLOSED, hidden=hidden)
                command = f"cat {self.project}/src/a {self.project}/z0; touch new && cat README"
                printed = self.sandboxed(args, "sh", "-c", command, cwd=copy)
                self.assertIn("start", printed)
                self.assertNotIn("SECRET", printed)


def can_mount():
    argv = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/etc"]
    return shutil.which("unshare") and subprocess.run(argv, capture_output=True).returncode == 0


@unittest.skipUnless(sys.platform == "linux" and can_mount(), "needs a private mount namespace, for an /etc of its own")
class Managed(SandboxCase):
    def managed(self, requirements, *args, code):
        etc = self.lab.root / "etc"
        (etc / "codex").mkdir(parents=True, exist_ok=True)
        (etc / "codex/requirements.toml").write_text(requirements)
        shutil.copy("/etc/passwd", etc)
        private = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', str(etc)]
        done = self.lab.run(*private, *self.lab.fable_argv(*args))
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_no_model_is_asked_if_no_worker_could_write(self):
        listed = 'default_permissions = ":read-only"\nallowed_permission_profiles = { ":read-only" = true }\n'
        for requirements in ('allowed_sandbox_modes = ["read-only"]', listed):
            with self.subTest(requirements):
                self.assertIn("ask them to allow", self.managed(requirements, "run", code=2))
        self.assertEqual(self.lab.server.requests, [])

    def test_settings_that_allow_writes(self):
        listed = 'default_permissions = ":read-only"\n'
        listed += 'allowed_permission_profiles = { ":read-only" = true, ":workspace" = true }\n'
        for number, requirements in enumerate(('allowed_sandbox_modes = ["read-only", "workspace-write"]', listed)):
            with self.subTest(requirements):
                self.ledger(card("a", f"test -f new{number}"))
                self.cards(a=[shell(f"touch new{number}")])
                self.managed(requirements, "run", code=0)

    def test_a_setting_that_comes_later_halts_the_run(self):
        self.manifest(task("a", check=["false"]))
        self.run_manifest(code=1)
        self.asked.clear()
        printed = self.managed('allowed_sandbox_modes = ["read-only"]', "resume", "--retry-failed", code=1)
        self.assertIn(Cause.FORCED_SANDBOX, printed)
        self.assertLessEqual(len(self.asked["a"]), 1)
        self.assertTrue(limits.halts_the_run(Cause.FORCED_SANDBOX))


class OtherRequirements(unittest.TestCase):
    def test_they_are_mere_warnings(self):
        item = {"type": "error", "message": "Configured value for `approval_policy` is disallowed by requirements"}
        events = Events(print, print, print)
        for event in ({"type": "item.completed", "item": item}, {"type": "turn.completed"}):
            events(json.dumps(event).encode() + b"\n")
        self.assertIsNone(events.failure(Exit(0, timed_out=False), ""))


if __name__ == "__main__":
    unittest.main()
