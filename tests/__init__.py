import os
import sys

# So that `import support` works here as it does when a test file is run as a script.
sys.path.insert(0, os.path.dirname(__file__))
