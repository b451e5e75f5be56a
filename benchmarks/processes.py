"""Whole processes, with their peak memory."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass

# A child's peak starts from the size of the process that forked it, so a small one does that.
_LAUNCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Process:
    arguments: list[str]
    megabytes: float = 0.0

    def __call__(self) -> float:
        """Run Python, and return the number that it prints or the first estimate of its JSON."""
        command = [sys.executable, "-S", "-c", _LAUNCH, sys.executable, *self.arguments]
        *lines, peak = subprocess.check_output(command, text=True).splitlines()
        self.megabytes = int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
        printed = json.loads("".join(lines))
        return printed["estimates"][0]["value"] if isinstance(printed, dict) else printed


def python(*arguments: str, **environment: str) -> None:
    subprocess.check_output([sys.executable, *arguments], env=os.environ | environment)
