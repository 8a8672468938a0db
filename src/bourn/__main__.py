"""`python -m bourn`."""

from bourn.cli import main

main()
