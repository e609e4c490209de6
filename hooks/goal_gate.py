"""PreToolUse: begins the turns of a goal, and keeps the goal active while Stop would hold."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.guards.wire import serve

serve("goal_gate")
