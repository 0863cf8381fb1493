"""Runs a Python file that the user has named, as a module."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from voirdire.hashing import digest
from voirdire.models.neighbours import beside
from voirdire.models.protocol import Misconfigured
from voirdire.models.redaction import Redactor


def import_file(path: Path) -> ModuleType:
    """The module as the file is now, whatever was imported from it before."""
    spec = importlib.util.spec_from_file_location(f"voirdire_app_{digest(str(path)).hex()}", path)
    if spec is None or spec.loader is None:
        raise Misconfigured(f"{path} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with beside(path):
        try:
            # Compiled afresh: cached bytecode misses an edit of the same length made within a second.
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            reason = Redactor({})(f"{type(error).__name__}: {error}")
            raise Misconfigured(f"{path} failed on import: {reason}") from error
    return module
