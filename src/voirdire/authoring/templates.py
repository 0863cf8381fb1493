"""`template`: a small filled example of a suite's data, to write one's own over."""

from pathlib import Path
from typing import Any

from voirdire.authoring.benchmark import NAMES, suite_for
from voirdire.errors import InputError
from voirdire.files.paths import AnyPath
from voirdire.suites import registry
from voirdire.suites.formats import Format


def template(suite: str, *, to: AnyPath) -> Path:
    """Write an example that runs as it is, for a suite or for `jurors`, as `voirdire template` does."""
    path, form = Path(to).expanduser(), format_for(suite)
    form.write(form.parse(form.example()).entries, path)
    return path


def format_for(name: str) -> Format[Any]:
    if name not in (known := [each for each in NAMES if each != "policybench"]):
        raise InputError(f"There is no template for {name!r}. Use one of: {', '.join(known)}.")
    form: Format[Any] = registry.authoring(suite_for(name), "format")
    return form
