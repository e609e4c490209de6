#!/usr/bin/env python3
"""Adds fable-mode's hooks to Codex's config.toml. See --help."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
from fable_runner.cli import main

sys.exit(main(["install"] + sys.argv[1:]))
