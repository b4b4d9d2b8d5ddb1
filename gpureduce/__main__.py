"""`python -m gpureduce`."""

import sys

from gpureduce.cli import main

if __name__ == "__main__":
    sys.exit(main())
