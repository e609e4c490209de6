"""SubagentStart: keeps unplanned work with the lead."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.guards.wire import serve

serve("subagent_start")
