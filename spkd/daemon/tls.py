"""The HTTP API's socket, which leaves loopback only with TLS."""

import socket
import ssl

from spkd.daemon.address import HTTP_PORT, Address
from spkd.daemon.listeners import tcp_listener
from spkd.settings import Settings
from spkd_client.errors import SpkdError

_UNENCRYPTED = (
    "http://{} would carry tokens and voices over the network unencrypted: give --tls-cert and "
    "--tls-key, or --behind-proxy if a proxy provides TLS"
)


def http_listener(address: str, settings: Settings) -> socket.socket:
    is_encrypted = tls_context(settings) or settings.behind_proxy
    return tcp_listener(Address.parse(address, HTTP_PORT), None if is_encrypted else _UNENCRYPTED)


def http_url(settings: Settings) -> str | None:
    scheme = "https" if settings.tls_cert else "http"
    return settings.http and f"{scheme}://{Address.parse(settings.http, HTTP_PORT)}"


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        if settings.tls_key:
            raise SpkdError("a TLS key needs its certificate: give --tls-cert too")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password given, OpenSSL would wait for one on the terminal.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        cause = "they are not a pair in PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise SpkdError(
            f"cannot use the certificate {settings.tls_cert} with the key in "
            f"{settings.tls_key or 'that file'} ({cause}): check both, and that the key has no "
            "password"
        ) from None
    return context
