"""Network addresses as people write them."""

from typing import NamedTuple, Self
from urllib.parse import urlsplit

from spkd_client.errors import SpkdError

NODE_PORT = 7753  # for audio; events are on the next one
HTTP_PORT = 7756
METRICS_PORT = 9753


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, port: int) -> Self:
        """HOST, HOST:PORT or PORT. An IPv6 host needs brackets only before a port."""
        if text.isdecimal():
            text = f"127.0.0.1:{text}"
        elif text.count(":") > 1 and "[" not in text:
            text = f"[{text}]"
        try:
            parts = urlsplit(f"//{text}")
            port = port if parts.port is None else parts.port
            if parts.hostname and parts.netloc == text and 0 < port < 65535:
                parts.hostname.encode("idna")
                return cls("0.0.0.0" if parts.hostname == "*" else parts.hostname, port)
        except ValueError:
            pass
        raise SpkdError(f"{text!r} is not an address: write HOST or HOST:PORT")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    @property
    def for_events(self) -> Self:
        return self._replace(port=self.port + 1)
