"""Imports point one way."""

import ast
import unittest

from support import ROOT

# A package may import those on the lines below its own, and the modules that stand alone.
LAYERS = (
    {"commands"},
    {"health"},
    {"views", "install", "lab"},
    {"run", "guards"},
    {"history"},
    {"plan", "proof"},
    {"workspace", "ledger"},
    {"supplies"},
    {"codex"},
    {"system"},
)
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fable_runner."):
            yield node.module.split(".")[1]


class Layers(unittest.TestCase):
    def test_no_package_imports_one_above_or_beside_it(self):
        for path in ROOT.glob("fable_runner/*/*.py"):
            own = path.parent.name
            for package in set(imported_packages(path)) & DEPTH.keys() - {own}:
                with self.subTest(f"{own}/{path.name} imports {package}"):
                    self.assertGreater(DEPTH[package], DEPTH[own])


if __name__ == "__main__":
    unittest.main()
