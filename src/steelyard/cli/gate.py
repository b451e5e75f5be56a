from __future__ import annotations

from typing import Annotated

import typer

from steelyard.api.gating import gate
from steelyard.cli.flags import Data, Output, with_flags
from steelyard.cli.output import run

_STATUS = {"passed": 0, "failed": 1, "inconclusive": 3}


@with_flags
def command(
    require: Annotated[
        list[str], typer.Option("--require", metavar="'EXPRESSION'", help="Repeatable.")
    ],
    data: Data,
    output: Output,
    line: str,
) -> None:
    """Check requirements, for CI. Exit status: 0 passed, 1 failed, 3 inconclusive.

    \b
    Examples:
      steelyard gate predictions.csv --true label --score p --require 'f1 >= 0.8' --by country
      steelyard gate both.csv --true y --pred old --pred new --require 'mae <= baseline + 0.05'
    """
    raise typer.Exit(_STATUS[run(gate, data, output, line, several=True, require=require).outcome])
