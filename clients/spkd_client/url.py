"""The address of a live source, any part of which but the host may be a secret."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from spkd_client.errors import SpkdError

# FFmpeg's protocols that read from the network. Without `file`, a playlist cannot name a local one.
PROTOCOLS = (
    "http", "https", "rtmp", "rtmps", "rtmpt", "rtmpts", "rtp", "srtp", "srt", "rist", "udp",
    "tcp", "tls", "mmsh", "mmst",
)  # fmt: skip
_SCHEMES = ("rtsp", "rtsps", *PROTOCOLS)
_MAX_FILE_BYTES = 2**16


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*://", text))


class Url:
    """It prints as its scheme and host, since cameras take passwords in paths and queries too."""

    def __init__(self, text: str) -> None:
        scheme, _, rest = text.partition("://")
        self.scheme = scheme.lower()
        if self.scheme not in _SCHEMES:
            raise SpkdError(f"the URL must be SCHEME://HOST..., with one of {', '.join(_SCHEMES)}")
        self.secret = f"{self.scheme}://{rest}"
        if not text.isprintable() or not (host := _host(self.secret)):
            raise SpkdError(
                "the URL is malformed; check its host and port, and in a password write "
                "@ as %40, / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D"
            )
        self.host = host

    def __repr__(self) -> str:
        return f"{self.scheme}://{self.host}"

    @classmethod
    def load(cls, path: Path) -> "Url":
        try:
            with path.open("rb") as file:
                return cls(file.read(_MAX_FILE_BYTES).decode("utf-8-sig").strip())
        except UnicodeDecodeError:
            raise SpkdError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except SpkdError as error:
            raise SpkdError(f"{path} must hold one URL and nothing else: {error}") from None


def _host(url: str) -> str | None:
    """None where a raw / ? or # in a password would make a part of it pass for the host."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # Reading it checks it.
    except ValueError:
        return None
    return None if 0 < parts.netloc.count("@") < url.count("@") else parts.hostname
