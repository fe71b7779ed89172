"""`python -m riskts` is the `riskts` command."""

import sys

from riskts.cli import main

if __name__ == "__main__":
    sys.exit(main())
