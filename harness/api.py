"""A caller of the HTTP API, written with ordinary client libraries."""

import http.client
import json
import secrets
from contextlib import closing, contextmanager

import httpx
from websockets.sync.client import connect

from harness.running import PATIENCE_S


class Api(httpx.Client):
    """It has a new token with these rights."""

    def __init__(self, daemon, scopes=("send", "listen"), streams=(), **options):
        self.name = secrets.token_hex(4)
        self.token = daemon.control.call(
            "add_token", name=self.name, scopes=scopes, streams=streams
        )
        self.url = daemon.control.status()["http"]
        self.bearer = {"Authorization": f"Bearer {self.token}"}
        super().__init__(
            base_url=self.url, headers=self.bearer, timeout=PATIENCE_S, trust_env=False, **options
        )

    def socket(self, path, **options):
        options = {"additional_headers": self.bearer, "proxy": None, "max_queue": None} | options
        return connect(self.url.replace("http", "ws") + path, open_timeout=PATIENCE_S, **options)

    def begin(self, path, size, body=b""):
        """A request that announces a body of this size, and whose answer is not awaited."""
        connection = http.client.HTTPConnection(self.base_url.netloc.decode(), timeout=PATIENCE_S)
        connection.request("POST", path, body, self.bearer | {"Content-Length": str(size)})
        return closing(connection)

    @contextmanager
    def events(self, **query):
        """An iterator over the server-sent events from now on."""
        with self.stream("GET", "/v1/events", params=query) as response:
            lines = response.raise_for_status().iter_lines()
            yield (json.loads(line[5:]) for line in lines if line.startswith("data:"))
