"""A plan that cannot work costs no request, on the real Codex."""

import re
import shutil
import signal
import socket
import unittest
from contextlib import suppress

from runner_support import RunnerCase, has, task
from support import PYTHON, card, needs_codex, posix_only, python, wait_until

from fable_runner.lab.model import add_files, say, shell

BOTH_WAYS = ((), ("--isolate",))


@needs_codex
@posix_only
class RehearsalCase(RunnerCase):
    def setUp(self):
        super().setUp()
        self.temp = self.lab.root / "tmp"

    def doomed(self, *flags):
        printed = self.fable("run", *flags, code=2)
        self.assertEqual(self.lab.server.requests, [])
        self.assertEqual(list(self.project.glob(".fable/runs/*")), [])
        self.assertEqual(self.copies(), [])
        return printed

    def copies(self):
        return [path for path in self.lab.home.glob("fable-mode/copies/*") if path.is_dir()]

    def follow(self, printed):
        done = self.lab.run("bash", "-c", re.search(r"^Next: (.*)", printed, re.MULTILINE)[1])
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(self.standings(), ["verified"])

    def starts(self, check, *flags):
        """The check fails to the end, and gets its repair."""
        self.ledger(card("a", check))
        self.asked.clear()
        printed = self.fable("run", *flags, code=1)
        self.assertEqual(len(self.asked["a"]), 2, printed)

    def program(self, name, body="exit 0"):
        self.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)


class Doomed(RehearsalCase):
    def test_a_missing_program_names_every_card_that_needs_it(self):
        self.ledger(card("a", "no-such-tool -q"), card("b", "no-such-tool -q"), card("c"))
        for flags in BOTH_WAYS:
            printed = self.doomed(*flags)
            self.assertIn("card a, b: $ no-such-tool -q", printed)
            self.assertIn("program not found: no-such-tool", printed)

    def test_a_missing_program_behind_a_wrapper(self):
        for wrapper in ("CI=1", "env CI=1", "timeout 5", "sh -c"):
            self.ledger(card("a", f"{wrapper} no-such-tool"))
            self.assertIn("program not found: no-such-tool", self.doomed())

    def test_a_missing_python_tool(self):
        self.ledger(card("a", f"{PYTHON} -S -m pytest"))
        self.assertIn("program not found: pytest", self.doomed())

    def test_an_environment_that_is_not_activated(self):
        self.write(".gitignore", "env/\n")
        self.write("env/pyvenv.cfg", "")
        self.program("env/bin/some-tool")
        self.ledger(card("a", "some-tool"))
        self.follow(self.doomed("--isolate"))

    def test_dependencies_that_are_not_installed(self):
        self.write("package.json", '{"devDependencies": {"some-runner": "1", "@some/library": "1"}}')
        self.program("runs.sh", "some-runner")
        self.program("imports.sh", """echo "Error: Cannot find module '@some/library/part'"; exit 1""")
        for check in ("some-runner", "./runs.sh", "./imports.sh"):
            self.ledger(card("a", check))
            self.assertRegex(self.doomed(), r"Next: npm install && \S+ \S+ run\n")
        self.ledger(card("a", "another-tool"))
        self.assertNotIn("npm install", self.doomed())

    def test_a_write_that_the_sandbox_denies(self):
        self.ledger(card("a", f"touch {self.lab.root}/outside"))
        printed = self.doomed("--jobs", "3")
        self.assertFalse((self.lab.root / "outside").exists())
        self.assertIn("run --unsandboxed-acceptance --jobs 3", printed)
        self.follow(printed)

    def test_an_ignored_file_that_the_copy_lacks(self):
        self.write(".gitignore", "*.local\n")
        self.write("conf/my settings.local", "x")
        self.write(".worktreeinclude", "# no end of line")
        self.ledger(card("a", "cat 'conf/my settings.local'"))
        self.follow(self.doomed("--isolate"))

    def test_a_path_with_a_space_that_the_tool_does_not_quote(self):
        self.write(".gitignore", "my data/\n")
        self.write("my data/x", "x")
        self.program("needs.sh", 'test -d "$1" || { echo "Error: $PWD/$1 is not a directory"; exit 1; }')
        self.ledger(card("a", "./needs.sh 'my data'"))
        self.follow(self.doomed("--isolate"))

    def test_a_generated_module_that_the_copy_lacks(self):
        self.write(".gitignore", "_version.py\n")
        self.write("pkg/__init__.py", "from ._version import number\n")
        self.write("pkg/_version.py", "number = 1\n")
        self.ledger(card("a", f"{PYTHON} -c 'import pkg'"))
        self.follow(self.doomed("--isolate"))

    def test_a_folder_beside_the_repository(self):
        (self.lab.root / "sibling").write_text("x")
        self.ledger(card("a", "cat ../sibling"))
        printed = self.doomed("--isolate")
        self.assertIn("outside the repository", printed)
        self.follow(printed)

    def test_a_command_that_names_the_original(self):
        self.ledger(card("a", f"cd {self.project} && test -f README"))
        printed = self.doomed("--isolate")
        self.assertIn("would read the original", printed)
        self.follow(printed)

    def test_a_script_that_reads_the_original(self):
        self.program("check.sh", f"grep -q start {self.project}/README")
        self.ledger(card("a", "./check.sh"))
        self.assertIn("would read the original", self.doomed("--isolate"))

    def test_a_script_that_reads_the_original_beside_ignored_files(self):
        self.write(".gitignore", "*.tmp\n")
        self.write("src/deep/notes.tmp", "")
        self.write("src/deep/code", "x")
        self.program("check.sh", f"cat {self.project}/src/deep/code")
        self.ledger(card("a", "./check.sh"))
        self.assertIn("would read the original", self.doomed("--isolate"))

    def test_a_setup_that_fails_runs_once(self):
        self.ledger(card("a"), card("b"))
        printed = self.fable("run", "--isolate", "--setup", f"echo x >> {self.temp}/count; exit 4", code=1)
        self.assertIn("--setup failed with exit 4", printed)
        self.assertEqual((self.temp / "count").read_text(), "x\n")


class Expected(RehearsalCase):
    def test_a_check_that_names_a_file_which_the_card_will_write(self):
        for flags in BOTH_WAYS:
            name = f"bin/new{len(flags)}.sh"
            self.ledger(card("a", name))
            self.cards(a=[shell(f"mkdir -p bin; printf '#!/bin/sh\\n' > {name}; chmod +x {name}")])
            self.fable("run", *flags)

    def test_the_project_is_not_written_even_where_the_settings_allow_it(self):
        self.write(".gitignore", "out/\n")
        self.write("out/old", "")
        (self.lab.root / "link").symlink_to(self.project)
        self.program("mark.sh", f"touch {self.project}/out/mark")
        self.ledger(card("a", "./mark.sh"), card("b", "no-such-tool"))
        config = self.lab.config.read_text()
        for root in (self.project, self.project / "out", self.lab.root / "link"):
            self.lab.config.write_text(config.replace("exclude_slash", f'writable_roots = ["{root}"]\nexclude_slash'))
            for flags in BOTH_WAYS:
                with self.subTest(root=root.name, flags=flags):
                    self.assertIn("1 check cannot run", self.doomed(*flags))
                    self.assertFalse((self.project / "out/mark").exists())

    def test_a_project_in_the_temp_folder_is_not_written(self):
        self.lab.config.write_text(self.lab.config.read_text().replace("slash_tmp = true", "slash_tmp = false"))
        self.ledger(card("a", f"touch {self.project}/mark.git"), card("b", "no-such-tool"))
        self.assertIn("1 check cannot run", self.doomed())
        self.assertFalse((self.project / "mark.git").exists())

    def test_an_import_that_no_installation_would_bring(self):
        self.write("package.json", '{"devDependencies": {"prettier": "3"}}')
        self.starts(python("import new_module"))
        self.write("package.json", '{"name": "own", "dependencies": {}}')
        self.starts("""echo "Error: Cannot find module 'own/new'"; exit 1""")

    def test_a_script_of_the_cards_however_it_is_reached(self):
        self.write("sub/paths.sh", "PATH=$PWD/bin:$PATH\n")
        for check in ("PATH=bin:$PATH new", ". sub/paths.sh && new", "cd sub && ../new.sh", "envoy/new.sh"):
            with self.subTest(check):
                self.starts(check)

    def test_in_place_a_check_may_start_a_program_that_a_copy_lacks(self):
        self.write(".gitignore", "env/\n")
        self.program("env/bin/tool")
        self.program("../beside.sh")
        self.ledger(card("a", "env/bin/tool"), card("b", "../beside.sh"))
        self.fable("run")

    def test_what_an_earlier_build_left_is_not_needed(self):
        self.write(".gitignore", "*.log\ndist/\n")
        self.write("app.log", "old")
        self.write("dist/app", "old")
        self.program("build.sh")
        self.starts("grep -q new app.log", "--isolate")
        self.starts("./build.sh && grep -q new dist/app", "--isolate")
        self.ledger(card("a", "cd . && grep -q new dist/app"))
        self.assertIn("have the check build it", self.fable("run", "--isolate", code=2))

    def test_a_plain_run_goes_on_if_no_copy_can_be_made(self):
        (self.lab.home / "fable-mode").mkdir(exist_ok=True)
        (self.lab.home / "fable-mode/copies").write_text("in the way")
        self.assertIn("The checks were not tried first", self.fable("run"))

    def test_ctrl_c_while_the_copy_is_made(self):
        interrupt = "os.kill(os.getpid(), 2); raise OSError"
        done = self.lab.run(*self.intercepted(r"os.mkdir .*/worktrees/fable-", interrupt, "run"))
        self.assertIn("interrupted; nothing was started", done.stderr)

    def test_ctrl_c_starts_nothing(self):
        self.ledger(card("a", f"touch {self.temp}/began && sleep 600"))
        runner = self.start("run")
        wait_until((self.temp / "began").exists)
        runner.send_signal(signal.SIGINT)
        self.assertEqual(runner.wait(), 1)
        self.assertEqual(self.lab.server.requests, [])
        self.assertEqual(self.copies(), [])

    def test_a_failure_that_only_speaks_of_permissions(self):
        self.ledger(card("a", "test -f fixed || { echo 'FAIL test_sandbox: Permission denied'; exit 1; }"))
        self.cards(a=[say("not yet"), add_files({"fixed": "x"})])
        self.fable("run")
        self.assertEqual(self.column("attempts"), {"a": 2})

    def test_in_place_a_check_may_use_what_a_copy_lacks(self):
        self.write(".gitignore", "build/\n")
        self.program("build/tests", f"touch {self.project}/build/ran")
        self.ledger(card("a", "build/tests"), card("b", f"touch {self.project}/mark"))
        self.fable("run")

    def test_each_distinct_check_runs_once_and_not_in_the_project(self):
        logged = f"pwd >> {self.temp}/places && touch litter && test -f done"
        self.ledger(
            card("a", logged), card("b", logged), card("c", f"touch {self.temp}/reader", more=" -- role: explorer")
        )
        seen = []

        def first_request(request):
            seen.append(((self.temp / "places").read_text().split(), (self.project / "litter").exists()))
            return add_files({"done": "x"})(request)

        self.cards(a=[first_request])
        self.fable("run", "--jobs", "1")
        ((places, was_littered),) = seen
        self.assertEqual(len(places), 1)
        self.assertNotEqual(places[0], str(self.project))
        self.assertFalse(was_littered)

    def test_checks_are_tried_together_and_a_slow_one_is_not_waited_for(self):
        def slow(own, other):
            meet = f"touch {self.temp}/{own}; until test -f {self.temp}/{other}; do sleep 0.1; done"
            self.program(f"{own}.sh", f"test -f done && exit\n{meet}\ntouch {self.temp}/{own}-met\nsleep 600")
            return card(own, f"./{own}.sh")

        self.ledger(slow("a", "b"), slow("b", "a"))
        self.cards(a=[add_files({"done": "x"})])
        self.fable("run", "--jobs", "1")
        self.assertEqual({path.name for path in self.temp.glob("*-met")}, {"a-met", "b-met"})

    def test_the_network_is_closed_even_where_checks_will_have_it(self):
        config = self.lab.config.read_text()
        self.lab.config.write_text(config.replace("exclude_slash_tmp", "network_access = true\nexclude_slash_tmp"))
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.setblocking(False)
        self.ledger(card("a", python(f"import socket; socket.create_connection({listener.getsockname()})")))

        def first_request(request):
            with suppress(BlockingIOError):
                reached.append(listener.accept()[0].close())
            return say("done")(request)

        for flags in ((), ("--unsandboxed-acceptance",)):
            reached = []
            ledger = self.read()
            self.cards(a=[first_request])
            self.fable("run", *flags)
            self.assertEqual(reached, [])
            for _check_and_final_check in range(2):
                listener.accept()[0].close()
            self.ledger(ledger)

    def test_dry_run_executes_nothing(self):
        self.ledger(card("a", f"touch {self.temp}/ran"))
        self.fable("run", "--dry-run", "--isolate", "--setup", f"touch {self.temp}/ran")
        self.assertFalse((self.temp / "ran").exists())

    def test_a_killed_rehearsal_is_swept_up(self):
        self.ledger(card("a", f"test -f done || {{ touch {self.temp}/began; sleep 600; exit 1; }}"))
        runner = self.start("run")
        wait_until((self.temp / "began").exists)
        (copy,) = self.copies()
        self.assertEqual(copy.stat().st_mode & 0o777, 0o700)
        runner.send_signal(signal.SIGKILL)
        runner.wait()
        self.write("done", "")
        self.fable("run")
        self.assertEqual(self.copies(), [])


class Later(RehearsalCase):
    def test_a_denial_costs_no_repair(self):
        self.ledger(card("a", f"test -f new && touch {self.lab.root}/outside"))
        self.cards(a=[add_files({"new": "x"})])
        self.assertIn("the sandbox denies", self.fable("run", code=1))
        self.assertEqual(self.column("attempts"), {"a": 1})

    def test_a_file_that_the_copy_lacks_costs_no_repair_and_a_retry_brings_it(self):
        self.write(".gitignore", ".env\n")
        self.write(".env", "x")
        self.ledger(card("a", "test -f new && cat .env"))
        self.cards(a=[add_files({"new": "x"})])
        self.assertIn(".worktreeinclude", self.fable("run", "--isolate", code=1))
        self.write(".worktreeinclude", ".env\n")
        self.fable("resume", "--retry-failed")
        self.assertEqual(self.column("attempts"), {"a": 1})

    def test_a_script_that_the_worker_forgot_gets_a_repair(self):
        self.ledger(card("a", "./new.sh"))
        self.cards(a=[say("done"), shell("printf '#!/bin/sh\\n' > new.sh; chmod +x new.sh")])
        self.fable("run")
        self.assertEqual(self.column("attempts"), {"a": 2})

    def test_a_timeout_names_the_sandbox(self):
        self.manifest(task("a", check=["sh", "-c", "test -f new && sleep 600"]), timeout_seconds=3)
        self.cards(a=[add_files({"new": "x"})])
        self.assertRegex(self.run_manifest(code=1), "timed out after 3 s; if the sandbox")


class FinalCheck(RehearsalCase):
    def test_a_manifests_worker_gets_it_under_isolate(self):
        self.manifest(task("a", check=has("made")), task("b", after=["a"]))
        self.cards(a=[add_files({"made": "x"})], b=[shell("rm made")])
        self.assertIn("a failed: broken by a later change", self.run_manifest("--isolate", code=1))

    def test_a_new_dependency_is_named(self):
        self.write(".gitignore", "node_modules/\n")
        self.write("package.json", "{}")
        self.write("node_modules/old/index.js", "")
        self.ledger(card("a", "test -d node_modules/new"))
        self.cards(a=[shell("mkdir node_modules/new; touch node_modules/new/index.js; echo '{ }' > package.json")])
        printed = self.fable("run", "--isolate", code=1)
        self.assertIn("install them with `npm install`", printed)
        self.assertNotIn("later change", printed)
        shutil.copytree(self.project / "node_modules/old", self.project / "node_modules/new")
        self.fable("resume", "--retry-failed")

    def test_an_ignored_file_of_the_project_is_not_taken_for_a_later_change(self):
        self.write(".gitignore", "stale\n")
        self.write("stale", "x")
        self.ledger(card("a", "test -f new && test ! -e stale"))
        self.cards(a=[add_files({"new": "x"})])
        self.assertIn("the cause is in ignored files", self.fable("run", "--isolate", code=1))


if __name__ == "__main__":
    unittest.main()
