#!/usr/bin/env python3
"""The fable-mode command line, from any folder."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.cli import main

sys.exit(main())
