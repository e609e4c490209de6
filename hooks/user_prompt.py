"""UserPromptSubmit: notes how the turn began, and gives the rules when the mode is named."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
from fable_runner.guards.wire import serve

serve("user_prompt")
