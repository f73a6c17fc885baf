"""What a speaker may be called, and when two names are one person."""

import re
import unicodedata

from spkd_client.errors import SpkdError
from spkd_client.terminal import printable

MAX_NAME_CHARACTERS = 64
# Shown where a name would be, in turn files and sensors, when nobody is named.
_RESERVED = re.compile(r"unknown|silence|listening|guest-\d+")


def clean_name(name: str) -> str:
    """The name as it is stored and shown, or a refusal."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_NAME_CHARACTERS:
        raise SpkdError(
            f'the name "{name[:20]}..." is too long; use at most {MAX_NAME_CHARACTERS} characters'
        )
    if printable(name) != name:
        raise SpkdError(f'the name "{printable(name)}" has control characters; leave them out')
    if not name_key(name):
        raise SpkdError("the name is empty; give the speaker a name")
    if _RESERVED.fullmatch(name_key(name)):
        raise SpkdError(f'"{name}" is what spkd says when it names nobody; choose another name')
    return name


def name_key(name: str) -> str:
    """Equal for names that differ only in case, Unicode form, spacing or invisible marks."""
    visible = "".join(c for c in name if unicodedata.category(c) not in ("Cf", "Cs"))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible).casefold())
    return " ".join(folded.split())
