"""Runs the `wipline` command for `python -m wipline`."""

from wipline.cli import main

main()
