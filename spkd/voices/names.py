"""What a speaker may be called, and when two names are one person."""

import re
import unicodedata
import zlib

from spkd_client.errors import SpkdError
from spkd_client.terminal import printable

MAX_NAME_CHARACTERS = 64
# Shown where a name would be, in turn files and sensors, when nobody is named.
_RESERVED = re.compile(r"unknown|silence|listening|guest-\d+")
# Letters and symbols that are drawn blank: Hangul fillers, empty Braille, and a null notehead.
_BLANK = "\u115f\u1160\u3164\uffa0\u2800\U0001d159"


def clean_name(name: str) -> str:
    """The name as it is stored and shown, or a refusal."""
    name = unicodedata.normalize("NFC", " ".join(name.split()))
    if len(name) > MAX_NAME_CHARACTERS:
        raise SpkdError(
            f'the name "{name[:20]}..." is too long; use at most {MAX_NAME_CHARACTERS} characters'
        )
    if printable(name) != name:
        raise SpkdError(f'the name "{printable(name)}" has control characters; leave them out')
    if not _is_visible(name):
        raise SpkdError("the name is empty or invisible; give the speaker a name that can be read")
    if _RESERVED.fullmatch(name_key(name)):
        raise SpkdError(f'"{name}" is what spkd says when it names nobody; choose another name')
    return name


def archived_name(name: str) -> str:
    """As `clean_name`, but an invisible name, which old stores may hold, gets a readable one."""
    if name_key(name) and not _is_visible(name):
        return f"unnamed-{zlib.crc32(name_key(name).encode()):08x}"
    return clean_name(name)


def name_key(name: str) -> str:
    """Equal for names that differ only in case, Unicode form, spacing or invisible marks."""
    visible = "".join(c for c in name if unicodedata.category(c) not in ("Cf", "Cs"))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible).casefold())
    return " ".join(folded.split())


def _is_visible(name: str) -> bool:
    """Spaces, format characters and combining marks show nothing by themselves."""
    categories = (unicodedata.category(c) for c in name if c not in _BLANK)
    return any(category[0] not in "ZM" and category != "Cf" for category in categories)
