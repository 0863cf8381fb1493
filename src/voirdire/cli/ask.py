import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from typing import Annotated

from typer import Argument, Option

from voirdire.cli import shared


def ask(
    question: Annotated[
        str | None, Argument(help="Leave it out for a conversation, a message a line.")
    ] = None,
    model: Annotated[
        str | None,
        Option(
            "--model", "-m", metavar="MODEL", help="Such as gate/openai/NAME. Default: a small local one."
        ),
    ] = None,
    documents: shared.Documents = None,
    param: Annotated[list[str] | None, Option(metavar="K=V", help="Passed to the model. Repeatable.")] = None,
) -> None:
    """Try a model on a question, or talk with it."""
    from voirdire.assistants import asking
    from voirdire.report.terminal import printable

    params = shared.parameters(param)
    out = sys.stdout
    with redirect_stdout(sys.stderr):  # the user's own application may print
        if question is not None:
            print(printable(asking.ask(question, model, documents=documents, params=params)), file=out)
            return
        with suppress(KeyboardInterrupt):
            for reply in asking.converse(_typed(), model, documents=documents, params=params):
                print(printable(reply), end="\n\n", file=out, flush=True)


def _typed() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    print("Type a message and press Enter. Ctrl-C ends the conversation.")
    with suppress(EOFError):
        while True:
            yield input("> ")
