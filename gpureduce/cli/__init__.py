"""The `gpureduce` command. Needs the extra `gpureduce[cli]`."""

from gpureduce.cli._main import main

__all__ = ["main"]
