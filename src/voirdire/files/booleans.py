"""TRUE and FALSE as Excel writes them to a CSV file in other languages."""

_PAIRS = (
    "WAHR FALSCH, VRAI FAUX, VERDADERO FALSO, VERO FALSO, VERDADEIRO FALSO, WAAR ONWAAR, SANT FALSKT, "
    "SAND FALSK, SANN USANN, TOSI EPÄTOSI, PRAWDA FAŁSZ, PRAVDA NEPRAVDA, IGAZ HAMIS, DOĞRU YANLIŞ, "
    "ИСТИНА ЛОЖЬ"
)
_ENGLISH = {
    word: english
    for pair in _PAIRS.split(", ")
    for word, english in zip(pair.split(), ("TRUE", "FALSE"), strict=True)
}


def in_english(cell: str) -> str:
    """Only Excel's capitals count, since some of these are also ordinary words."""
    return _ENGLISH.get(cell, cell)
