"""Which of the project's paths a permission profile denies, with no process."""

import os
import tempfile
import time
import tomllib
import unittest

from support import posix_only

from fable_runner.codex.layers import Config
from fable_runner.codex.permissions import rights_for
from fable_runner.errors import FableError


def relative(**rules):
    return {":workspace_roots": rules}


class Denies(unittest.TestCase):
    def setUp(self):
        self.home = os.path.realpath(self.enterContext(tempfile.TemporaryDirectory()))
        self.top = os.path.join(self.home, "project")

    def rights(self, filesystem, place="", extends=":workspace", **requirements):
        values = {"default_permissions": "p", "permissions": {"p": {"extends": extends, "filesystem": filesystem}}}
        folder = os.path.normpath(os.path.join(self.top, place))
        return rights_for(Config(folder, values, requirements), [self.top], [], [])

    def assert_denies(self, rights, denied, allowed):
        for top in (self.top, os.path.join(self.home, "copy")):
            with self.subTest(top):
                self.assertEqual(list(filter(rights.denies(top), [*denied, *allowed])), denied)

    def test_patterns(self):
        for pattern, denied, allowed in (
            ("secret", ["secret", "secret/a/b"], ["secrets", "a/secret"]),
            ("secret/**", ["secret/a", "secret/a/b"], ["a/secret/b"]),
            ("**/.env", [".env", "a/b/.env", "a\nb/.env"], ["a.env", ".env.example"]),
            ("*.pem", ["a.pem", ".pem"], ["a/b.pem", "apem"]),
            ("*.{pem,key}", ["a.pem", "a.key"], ["a.py"]),
            ("key[0-9]?", ["key1a"], ["key1", "keyaa", "key1/"]),
            ("key[!0-9]", ["keya"], ["key1"]),
        ):
            with self.subTest(pattern):
                self.assert_denies(self.rights(relative(**{pattern: "deny"})), denied, allowed)

    def test_the_nearest_rule_decides_unless_a_glob_matches(self):
        rules = relative(**{"secret": "none", "secret/public": "read", "**/*.pem": "deny"})
        self.assert_denies(self.rights(rules), ["secret/a", "secret/public/a.pem"], ["secret/public/a"])

    def test_rules_by_full_path(self):
        self.assert_denies(self.rights({self.top: {"a": "deny", "*.pem": "deny"}}), ["a/b", "b.pem"], ["b"])

    def test_a_denied_folder_above_leaves_the_project_open(self):
        self.assert_denies(self.rights({self.home: "deny"}), [], ["a", "a/b"])

    def test_what_no_rule_grants(self):
        self.assert_denies(self.rights(relative(src="write"), extends=None), ["docs/a"], ["src/a"])

    def test_a_project_in_a_subfolder(self):
        self.assert_denies(self.rights(relative(secret="deny"), "app"), ["app/secret/a", "secret/a"], ["app/a", "b"])

    def test_brackets_in_the_projects_path(self):
        self.top = os.path.join(self.home, "[old] project")
        denies = self.rights(relative(secret="deny")).denies(self.top)
        self.assertEqual(list(filter(denies, ["secret", "secret/a", "a"])), ["secret", "secret/a"])

    @posix_only
    def test_a_rule_that_names_the_project_through_a_link(self):
        os.symlink(self.top, f"{self.home}/link")
        self.assert_denies(self.rights({f"{self.home}/link/secret": "deny"}), ["secret/a"], ["a"])

    def test_50000_paths(self):
        denies = self.rights(relative(**{f"**/*.{n}": "deny" for n in range(10)})).denies(self.top)
        paths = [f"src/package{n % 500}/module{n}.py" for n in range(50_000)]
        started = time.process_time()
        self.assertFalse(any(map(denies, paths)))
        self.assertLess(time.process_time() - started, 3)

    def test_any_name_reaches_codex_as_it_is(self):
        name = 'it\'s "odd", 密'
        setting = self.rights(relative(**{name: "deny"})).for_sandbox(self.top)[-1]
        (profile,) = tomllib.loads(setting)["permissions"].values()
        self.assertEqual(profile["filesystem"][":workspace_roots"][name], "deny")

    def test_a_profile_that_cannot_be_kept_is_refused(self):
        for options, cause in (
            ({"extends": "p"}, "extends itself"),
            ({"extends": "gone"}, '"gone" is not defined'),
            ({"allowedPermissionProfiles": {"p": True}}, "only listed permission profiles"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(FableError, cause):
                self.rights({}, **options)


if __name__ == "__main__":
    unittest.main()
