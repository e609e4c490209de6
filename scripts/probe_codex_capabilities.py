#!/usr/bin/env python3
"""Prints what this Codex can do, as JSON."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.cli import main

sys.exit(main(["probe"] + sys.argv[1:]))
