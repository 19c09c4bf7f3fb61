"""`python -m nnalg`."""

from nnalg.cli import main

main()
