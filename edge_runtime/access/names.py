"""When two spellings of a person, group or door are the same."""

import unicodedata

# Editors curl apostrophes, and text pasted from the web brings invisible characters along.
_TYPOGRAPHY = str.maketrans("’‘ʼ", "'''", "\u200b\u200e\u200f\ufeff\u00ad")


def folded(name: str) -> str:
    """The name without regard to letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name.translate(_TYPOGRAPHY)).casefold().split())
