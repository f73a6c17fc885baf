"""Text that is safe to show on a terminal."""

import unicodedata

# Controls, lone surrogates (from undecodable file names), and line and paragraph separators.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# Overrides reorder the text around them. Joiners, which many scripts need, are left alone.
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey written as an escape."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    unsafe = (
        unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
    )
    return ascii(character)[1:-1] if unsafe else character
