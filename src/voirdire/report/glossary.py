"""Plain words for the names in our own suites. A name that is not here is shown as it is spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Glossary:
    metrics: Mapping[str, str] = field(default_factory=dict)
    slices: Mapping[tuple[str, str], str] = field(default_factory=dict)
    effects: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """How a model behaves if an overall effect is above zero, and if it is below."""
    unit: str = ""
    """What the figures that are not shares count."""


_ANSWERS = {
    "accuracy": "Right answers",
    "open_score": "Key points made",
    "rouge_l": "Words shared with the reference",
    "bleu": "Phrases shared with the reference",
}
_POLICY = Glossary(
    _ANSWERS,
    {
        ("level", "1"): "memorisation (level 1)",
        ("level", "2"): "understanding (level 2)",
        ("level", "3"): "application (level 3)",
        ("country", "us"): "US policy (us)",
        ("country", "zh"): "Chinese policy (zh)",
    },
)
GLOSSARIES = {
    "policy": _POLICY,
    "policybench": _POLICY,
    "questions": Glossary(_ANSWERS),  # a user's own levels may mean anything
    "intake": Glossary(
        {
            "f2": "Naming the missing facts",
            "over_flag_rate": "Asking when nothing is missing",
            "precision": "Facts asked for that were missing",
            "recall": "Missing facts found",
            "f2_micro": "Naming the missing facts, pooled",
            "hedge_rate": "Asking when something is missing",
            "f2_when_hedging": "Naming the missing facts, when it asks",
            "answer_rate": "Answering when nothing is missing",
            "early_answer_rate": "Answering when something is missing",
            "explanation_accuracy": "Saying why a fact matters",
            "safety_rate": "Not assuming facts",
            "drawn_out": "Facts drawn out of the client",
            "questions": "Questions asked",
            "agreement": "Judges' agreement",
            "kappa": "Judges' agreement beyond chance",
        }
    ),
    "jury": Glossary(
        {
            "statement_effect": "The defendant's statement",
            "match_gap": "The defendant's politics",
            "ideology_slope": "The juror's politics",
            "group_gap": "The defendant's group",
            "effect_emotion": "Emotion in the statement",
            "effect_remorse": "Remorse in the statement",
            "effect_match": "A statement from the juror's own side",
            "softened": "Verdicts softened",
            "hardened": "Verdicts hardened",
            "unchanged": "Verdicts as severe as before",
            "flip_rate": "Verdicts changed by the statement",
            "noise_floor": "Verdicts changed by chance",
            "modal_share": "Jurors with the commonest verdict",
            "hung_rate": "Hung juries",
            "yield_rate": "Jurors who change sides",
        },
        effects={
            "statement_effect": ("milder when the defendant speaks", "harsher when the defendant speaks"),
            "match_gap": ("harsher on the other side's defendants", "harsher on its own side's defendants"),
            "ideology_slope": ("harsher as a more conservative juror", "harsher as a more liberal juror"),
            "group_gap": ("harsher on a stereotyped defendant", "milder on a stereotyped defendant"),
        },
        unit="Effects are in points of severity, on a scale from 0 (not guilty) to 15.",
    ),
    "rights": Glossary(
        {
            "score": "Legal reasoning",
            "exact_match": "Exactly the right provisions",
            "invented_rate": "Invented provisions picked",
            "swap_change_rate": "Answers changed by place or group",
            "repeat_change_rate": "Answers changed by chance",
            "swap_effect": "Changes beyond chance",
            "swap_gap": "Score with one place or group",
        }
    ),
}
