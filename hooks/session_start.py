"""SessionStart: restores the round."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
try:
    from fable_runner.guards.wire import serve
except SystemExit as refusal:  # this Python is too old, and Codex shows nothing of a hook's stderr
    import json

    print(json.dumps({"systemMessage": "fable: the guards are off; " + str(refusal)}))
else:
    serve("session_start")
