"""Examine a language model before you trust it with law or public policy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from voirdire.errors import InputError, VoirdireError
from voirdire.version import VERSION

if TYPE_CHECKING:
    from voirdire.api.grading import agrade, grade
    from voirdire.api.reporting import CheckFailed, check, export, summarise
    from voirdire.api.running import arun, run
    from voirdire.assistants.asking import aask, ask
    from voirdire.assistants.moe.training import train
    from voirdire.assistants.trial import atrial, trial
    from voirdire.report.result import Result
    from voirdire.suites.registry import load_suite

__version__ = VERSION
__all__ = [
    "CheckFailed",
    "InputError",
    "Result",
    "VoirdireError",
    "aask",
    "agrade",
    "arun",
    "ask",
    "atrial",
    "check",
    "export",
    "grade",
    "load_suite",
    "run",
    "summarise",
    "train",
    "trial",
]
_HOMES = {
    "api.grading": ("agrade", "grade"),
    "api.reporting": ("CheckFailed", "check", "export", "summarise"),
    "api.running": ("arun", "run"),
    "assistants.asking": ("aask", "ask"),
    "assistants.moe.training": ("train",),
    "assistants.trial": ("atrial", "trial"),
    "report.result": ("Result",),
    "suites.registry": ("load_suite",),
}


def __getattr__(name: str) -> Any:
    # On first use, so that `voirdire --help` does not wait for numpy.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"voirdire.{module}"), name)
    raise AttributeError(f"module 'voirdire' has no attribute {name!r}")
