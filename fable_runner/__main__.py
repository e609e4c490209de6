import sys

from fable_runner.cli import main

sys.exit(main())
