"""Runs at start-up. A windowed Windows program has no standard streams, and a command must not fail for that."""

import os
import sys

for _stream in ("stdout", "stderr"):
    if getattr(sys, _stream) is None:
        setattr(sys, _stream, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115 (open until the program ends)
