"""The suites by name. Each is imported when it is used."""

from importlib import import_module
from typing import Any, Literal

from voirdire.errors import InputError
from voirdire.suites.suite import Suite

AnySuite = Suite[Any, Any, Any]

OWN_QUESTIONS = "questions"
SUITES = {
    "policy": "voirdire.suites.policy.suite:POLICY",
    "policybench": "voirdire.suites.policy.suite:POLICYBENCH",
    "intake": "voirdire.suites.intake.suite:INTAKE",
    "jury": "voirdire.suites.jury.suite:JURY",
    "rights": "voirdire.suites.rights.suite:RIGHTS",
    OWN_QUESTIONS: "voirdire.suites.policy.suite:QUESTIONS",
}
TOOLS = {"trial": "voirdire.suites.jury.trial.suite:TRIAL"}
"""Stored and read like suites, but each started by a command of its own."""


def get(name: str) -> AnySuite:
    if name not in SUITES | TOOLS:
        raise InputError(f"This version of voirdire has no suite named {name!r}. Upgrade it.")
    module, _, attribute = (SUITES | TOOLS)[name].partition(":")
    suite: AnySuite = getattr(import_module(module), attribute)
    return suite


def authoring(suite: AnySuite, part: Literal["format", "audit", "drafting", "reviewing"]) -> Any:
    """What a suite gives one of the authoring commands: the value that its module names in capitals."""
    if suite.authoring is None:
        raise InputError(f"The suite {suite.name} has no tools for writing or checking its data.")
    return getattr(import_module(f"{suite.authoring}.{part}"), part.upper())
