"""The flags about cost, which `run` and `grade` share."""

from typing import Annotated

from typer import Option

DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and price, and send nothing.")]
Budget = Annotated[
    float | None, Option(metavar="USD", help="Stop before this command can spend more than this.")
]
Batch = Annotated[
    bool, Option("--batch", help="Use the OpenAI, Anthropic or Gemini batch API: half price, within a day.")
]
