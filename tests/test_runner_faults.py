"""Faults that the real Codex cannot be made to produce."""

import sys
import unittest

from runner_support import RunnerCase, code, task
from support import posix_only

STARTED = """print('{"type":"thread.started","thread_id":"t"}')\n"""
COMPLETED = """print('{"type":"turn.completed","usage":{"input_tokens":1,"output_tokens":1}}')\n"""


@posix_only
class Faults(RunnerCase):
    def run_fake(self, body, *tasks, **options):
        fake = self.lab.root / "fake-codex"
        fake.write_text(f"#!{sys.executable}\nimport os, sys\n{body}")
        fake.chmod(0o755)
        self.lab.env["FABLE_CODEX_BIN"] = str(fake)
        self.manifest(*tasks or [task("a")])
        return self.run_manifest("--any-model", "--unsandboxed-acceptance", **options)

    def limit(self, name, most):
        import resource

        return lambda: resource.setrlimit(getattr(resource, name), (most, most))

    def test_broken_jsonl(self):
        for body in (STARTED + "print('{oops')\n" + COMPLETED, STARTED, "print('[1]')", STARTED.replace('"t"', '"-x"')):
            self.assertIn("a failed: broken JSONL", self.run_fake(body, code=1))

    def test_a_warning_is_no_failure_and_a_crash_is(self):
        self.run_fake(STARTED + """print('{"type":"error","message":"401 Unauthorized"}')\n""" + COMPLETED)
        self.assertIn("| SECRET", self.run_fake("sys.exit('SECRET')", code=1))
        self.assertNotIn("SECRET", self.stored())

    def test_a_start_up_race_is_tried_again(self):
        self.run_fake(
            "if 'exec' not in sys.argv: sys.exit()\n"
            "if not os.path.exists('tried'): open('tried', 'w'); sys.exit('database is locked')\n" + STARTED + COMPLETED
        )
        self.assertEqual(self.column("attempts"), {"a": 1})

    def test_a_race_over_a_sandbox_s_placeholder_is_tried_again(self):
        race = 'sys.exit("bwrap: Can\'t find source path vendor")'
        first_exec = "sys.argv[1] == 'exec' and not os.path.exists('tried')"
        printed = self.run_fake(f"if {first_exec}: open('tried', 'w'); {race}\n" + STARTED + COMPLETED)
        self.assertIn("sandbox did not start; trying again", printed)

    def test_unruly_checks(self):
        checks = {
            "stdin": code("import sys; sys.stdin.read()"),
            "bytes": code("import os; os.write(1, bytes(range(256)))"),
            "background": ["sh", "-c", "sleep 600 & echo started"],
        }
        self.run_fake(STARTED + COMPLETED, *(task(name, check=check) for name, check in checks.items()))
        self.assertEqual(set(self.column().values()), {"completed"})

    @unittest.skipUnless(sys.platform == "linux", "needs Linux's limit on memory")
    def test_500_megabytes_from_a_check_and_in_one_event(self):
        flood = "for _ in range(500): os.write(1, b'x' * 10**6)\n"
        event = (
            """print('{"type":"item.completed","item":{"text":"', end='', flush=True)\n"""
            + flood
            + """print('"}}')\n"""
        )
        check = code("import os\n" + flood)
        self.run_fake(
            STARTED + event + COMPLETED, task("a", check=check), preexec_fn=self.limit("RLIMIT_DATA", 200 * 10**6)
        )
        self.assertEqual(self.column(), {"a": "completed"})

    def test_a_full_disk_stops_the_run_and_leaves_it_resumable(self):
        tasks = [task(f"t{n}") for n in range(40)]
        self.lab.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would leave its cache files cut short
        printed = self.run_fake(STARTED + COMPLETED, *tasks, preexec_fn=self.limit("RLIMIT_FSIZE", 42_000), code=1)
        self.assertRegex(printed, "cannot save the run.*resume")
        self.assertEqual(self.latest()["status"], "interrupted")
        self.fable("resume", "--unsandboxed-acceptance")
        self.assertEqual(set(self.column("attempts").values()), {1})

    def test_a_workspace_swapped_for_a_link_is_refused(self):
        self.write("sub/x", "")
        swap = ["sh", "-c", f"rm -r sub && ln -s {self.lab.root} sub"]
        printed = self.run_fake(
            STARTED + COMPLETED, task("a", check=swap), task("b", after=["a"], workspace="sub"), code=1
        )
        self.assertIn("removed or replaced", printed)


if __name__ == "__main__":
    unittest.main()
