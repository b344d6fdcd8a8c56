"""`python -m rtbe`."""

import sys

from .demo import run_demo

if sys.argv[1:] != ["demo"]:
    sys.exit("usage: python -m rtbe demo")
run_demo()
