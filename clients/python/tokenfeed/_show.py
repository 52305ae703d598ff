"""Prints a decoded step as its surroundings allow."""

import os
import sys

from tokenfeed.v1 import tokenfeed_pb2 as pb


class Shown(str):
    """The plain text of a step that has been printed."""

    @classmethod
    def display(cls, step: pb.ShowResponse) -> "Shown":
        if "ipykernel" in sys.modules:
            sys.modules["IPython.display"].display(
                {"text/html": step.html, "text/plain": step.plain}, raw=True
            )
        else:
            print(step.ansi if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else step.plain, end="")
        return cls(step.plain)

    def _ipython_display_(self) -> None:
        """Keeps a notebook from printing it a second time."""
