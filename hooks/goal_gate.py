"""PreToolUse: begins a goal's turns, keeps it active while Stop would hold, and hides a new ledger from Git."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.guards.wire import serve

serve("goal_gate")
