import random
import tomllib
import unittest

import support  # noqa: F401

from fable_runner.errors import FableError
from fable_runner.install import config
from fable_runner.install.hook_commands import HOOKS, handler, is_ours
from fable_runner.system.toml import parse, split

THEIRS = '[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "true"\n'
SHAPES = {
    "no file": None,
    "empty": "",
    "no final newline": 'model = "m"',
    "only a comment": "# mine",
    "CRLF": 'model = "m"\r\n\r\n[tui]\r\nanimations = false\r\n',
    "byte-order mark": '\ufeffmodel = "m"\n',
    "hooks off": "[features]\nhooks = false # for now\n",
    "header with comment": "[features] # mine\nhooks = false\n",
    "spaced header, quoted key": '[ features ]\n"hooks" = false\n',
    "dotted key": "features.hooks = false\n",
    "other dotted feature": "features.memories = true\n",
    "inline table": "features = { hooks = false, memories = true }\n",
    "look-alikes in a string": 'a = """\n[features]\nhooks = false\n# BEGIN fable-mode\nkeep\n# END fable-mode\n"""\n',
    "another tool's hook": THEIRS,
    "another tool's hook, off": "[features]\nhooks=false\n" + THEIRS,
    "a hook that mentions us": THEIRS.replace("true", "python3 ~/fable-mode/hooks/stop.py"),
    "the switch's older name": "[features]\ncodex_hooks = false\n",
    "a hook with our tag in it": THEIRS.replace("true", "post '#fable-mode'"),
    "trust records": '[hooks.state]\n\n[hooks.state."/other.toml:stop:0:0"]\ntrusted_hash = "x"\n',
    "blank lines at the end": "a = nan\n\n\n",
    "a profile's own switch": "[profiles.x.features]\nhooks = false\n",
}
FRAGMENTS = [
    "[a{0}]\nx = [\n  1, # ]\n  [2],\n]\n",
    "[b{0}.'c d']\ns = '''\n[[hooks.Stop]]\n'' '''\n",
    '[c{0}]\n"k=#" = "v\\"#" # \' \n',
    '[[d]]\nt = {{ u = "}}", v = [] }}\nw = """a\\\n  b"""""\n',
    '[projects."/p/{0}]"]\ntrust_level = "trusted"\n',
    "# note {0}\n",
    "\n",
    THEIRS,
    THEIRS.replace("Stop", "PreToolUse"),
]


def handlers(folder="/skill"):
    return {hook: handler(hook, "/bin/python", folder) for hook in HOOKS}


def install(text, folder="/skill"):
    return config.install(text, "config.toml", handlers(folder), "/config.toml".__eq__)


def uninstall(text):
    return config.uninstall(text, "config.toml", "/config.toml".__eq__)


def places(text):
    return [(*place, is_ours(each)) for *place, each in config.registered(tomllib.loads(text.lstrip("\ufeff")))]


def without_comments(text):
    return "".join(each.text for each in split(text) if each.is_content)


class Shapes(unittest.TestCase):
    def test_install_twice_then_uninstall(self):
        for name, text in SHAPES.items():
            with self.subTest(name):
                once = install(text)
                self.assertEqual(sorted(p[0] for p in places(once) if p[3]), sorted(hook.event for hook in HOOKS))
                self.assertIsNot(tomllib.loads(once.lstrip("\ufeff")).get("features", {}).get("hooks"), False)
                self.assertEqual(install(once), once)
                self.assertEqual(uninstall(once).text, text)
                trusted = config.trust(
                    once, "config.toml", {f"/config.toml:stop:{once.count('[[hooks.Stop]]') - 1}:0": "h"}
                )
                self.assertNotEqual(trusted, once)
                self.assertEqual(uninstall(trusted).text, text)

    def test_inline_tables_as_toml_1_1_allows_them(self):
        loose = 'features = {\r\n  hooks = false, # }\r\n}\r\n[x]\r\nenv = { A = ", }", B = [1,\r\n2], }\r\n'
        self.assertEqual(parse(loose), {"features": {"hooks": False}, "x": {"env": {"A": ", }", "B": [1, 2]}}})
        self.assertTrue(install(loose).startswith(loose.replace("false", "true")))
        self.assertEqual(uninstall(install(loose)).text, loose)
        with self.assertRaisesRegex(FableError, "config.toml:7:"):
            install(loose + "broken =\r\n")

    def test_line_ends_are_kept(self):
        self.assertNotIn("\n", install(SHAPES["CRLF"]).replace("\r\n", ""))

    def test_refusals_name_the_line(self):
        inline = '[hooks]\nStop = [{ hooks = [{ type = "command", command = "true" }] }]\n'
        for text, line in (
            ("a = 1\nmodel = \n", 2),
            ("a = 1\nb = { c = 1\nd = 2\n", 2),
            (inline, 2),
            ("a = 1\n\nhooks = {}\n", 3),
        ):
            with self.assertRaisesRegex(FableError, f"config.toml:{line}:"):
                install(text)

    def test_a_change_to_their_values_is_caught_before_writing(self):
        with self.assertRaisesRegex(FableError, "nothing was changed"):
            install('features = { note = "{ hooks = false", hooks = false }\n')


class LaterEdits(unittest.TestCase):
    def test_what_codex_writes_inside_the_block_survives(self):
        inside = '[mcp_servers.x]\ncommand = "y"\n# mine\n'
        text = install("a = 1\n").replace(config.END, inside + config.END)
        self.assertIn(inside, install(text, "/moved"))
        self.assertEqual(uninstall(text).text, "a = 1\n" + inside)

    def test_stripped_markers(self):
        text = without_comments(install("a = 1\n"))
        self.assertEqual(install(text), text)
        self.assertEqual(uninstall(install(text, "/moved")).text, "a = 1\n")

    def test_an_upgrade_moves_nothing(self):
        text = install(THEIRS) + THEIRS.replace("true", "later")
        upgraded = install(text, "/moved")
        self.assertEqual(places(upgraded), places(text))
        self.assertNotIn("/skill", upgraded)

    def test_a_new_hook_goes_after_theirs_and_leaves_no_trace(self):
        text = install("a = 1")
        six = text[: text.rindex("\n[[hooks.PreToolUse]]")] + config.END + "\n"
        self.assertEqual(install(six), text)
        theirs = THEIRS.replace("Stop", "PreToolUse")
        upgraded = install(six + theirs)
        self.assertTrue(upgraded.startswith(six + theirs))
        self.assertEqual(uninstall(upgraded).text, "a = 1\n" + theirs)

    def test_trust_follows_a_hook_that_moves_up_however_it_is_written(self):
        for form in (
            '[hooks.state."KEY"] # mine\ntrusted_hash = "h"\nenabled = false\n',
            "[hooks.state]\n'KEY' = { trusted_hash = 'h', enabled = false }\n",
            '[hooks.state]\n"KEY".trusted_hash = "h"\n"KEY".enabled = false\n',
            '[hooks]\nstate = { "KEY" = { trusted_hash = "h", enabled = false } }\n',
        ):
            with self.subTest(form):
                left = uninstall(install("") + THEIRS + form.replace("KEY", "/config.toml:stop:1:0")).text
                self.assertEqual(left, THEIRS + form.replace("KEY", "/config.toml:stop:0:0"))

    def test_a_hook_that_moves_up_does_not_inherit_a_record(self):
        ours = '[hooks.state."/config.toml:stop:0:0"]\nenabled = false\n'
        other_file = '[hooks.state."/other.toml:stop:1:0"]\ntrusted_hash = "h"\n'
        self.assertEqual(uninstall(install("") + THEIRS + ours + other_file).text, THEIRS + other_file)

    def test_their_handler_in_our_group_is_kept(self):
        text = install("") + '[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "true"\n'
        self.assertEqual(tomllib.loads(uninstall(install(text, "/moved")).text), tomllib.loads(THEIRS))

    def test_a_pasted_second_block_is_folded(self):
        self.assertEqual(places(install(install("") * 2)), places(install("")))

    def test_hooks_stay_on_for_a_hook_added_since(self):
        left = uninstall(install("features.hooks = false\n") + THEIRS).text
        self.assertIs(tomllib.loads(left)["features"]["hooks"], True)


class Properties(unittest.TestCase):
    def test_nothing_of_theirs_is_ever_lost(self):
        for seed in range(250):
            chance = random.Random(seed)
            before, inside, after = (
                "".join(chance.choice(FRAGMENTS).format(f"{part}{n}") for n in range(chance.randrange(5)))
                for part in "xyz"
            )
            newline = chance.choice(["\n", "\r\n"])
            before = (chance.choice(["", "features.hooks = false\n"]) + before).replace("\n", newline)
            with self.subTest(seed):
                self.assertEqual("".join(each.text for each in split(before)), before)
                self.assertEqual(uninstall(install(before)).text, before)
                edited = install(before).replace(config.END, inside + config.END) + after
                edited = without_comments(edited) if chance.random() < 0.5 else edited
                upgraded = install(edited, '/it\'s a "new" $路径')
                self.assertEqual(places(upgraded), places(edited))
                left, wanted = tomllib.loads(uninstall(upgraded).text), tomllib.loads(before + inside + after)
                self.assertEqual(left | {"features": 0}, wanted | {"features": 0})


if __name__ == "__main__":
    unittest.main()
