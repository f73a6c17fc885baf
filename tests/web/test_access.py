"""Who gets in: tokens, their rights, and where the API listens."""

import http.client
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack

import httpx
import psutil
import pytest
from websockets import InvalidStatus

from harness.api import Api
from harness.needs import need
from harness.running import Daemon, eventually, free_port
from spkd.daemon.tls import http_listener
from spkd.settings import Settings
from spkd.web.limits import MAX_LISTENERS
from spkd_client import Home, SpkdError
from tests.command import run
from tests.daemon.peers import QUIET
from tests.web.calls import close_code, refusal, until


def routes(api):
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        yield from ((method, path.replace("{name}", "John")) for method in methods)


def handshake_refusal(api, path, **options):
    with pytest.raises(InvalidStatus) as refused:
        api.socket(path, **options).__enter__()
    return refusal(refused.value.response)


def test_only_the_health_check_and_the_pages_files_need_no_token(api):
    others = [("get", "/openapi.json"), ("get", "/nothing"), ("get", "/dashboard/../v1/speakers")]
    for method, path in [*routes(api), *others]:
        for header in ("", "Bearer", f"Bearer {api.token}x", f"Basic {api.token}"):
            answer = api.request(method, path, headers={"Authorization": header})
            if path == "/healthz":
                assert answer.status_code == 200
            else:
                assert refusal(answer) == (401, "unauthorized")
    for path in ("/v1/streams/a", "/v1/dashboard"):
        assert handshake_refusal(api, path, additional_headers={}) == (401, "unauthorized")
    assert "<title>spkd" in api.get("/dashboard/", headers={"Authorization": ""}).text


def test_a_token_does_only_what_its_scopes_allow(served, api):
    for method, path in routes(api):
        if method != "get" and not re.search("identify|verify|diarize", path):
            assert refusal(api.request(method, path, json={"name": "A"})) == (403, "forbidden")
    with api.socket("/v1/dashboard") as page:
        assert [message["code"] for message in until(page, type="error")] == ["forbidden"]
    with Api(served, ["send"]) as sender, Api(served, ["listen"]) as listener:
        assert refusal(sender.get("/v1/events")) == (403, "forbidden")
        for path in ("/v1/identify", "/v1/verify/John"):
            assert refusal(listener.post(path, content=b"x")) == (403, "forbidden")
        assert handshake_refusal(listener, "/v1/streams/a") == (403, "forbidden")


def test_a_token_with_a_pattern_neither_sends_nor_hears_other_streams(served):
    with Api(served, streams=["call-*"]) as pbx, served.sender("bedroom") as bedroom:
        assert handshake_refusal(pbx, "/v1/streams/bedroom") == (403, "forbidden")
        assert refusal(pbx.get("/v1/events?stream=bedroom")) == (403, "forbidden")
        bedroom.send(QUIET)
        eventually(lambda: served.stream("bedroom"))
        with pbx.events() as events, pbx.socket("/v1/streams/call-1") as call:
            bedroom.end()
            call.send(QUIET)
            seen = [next(events)]
            while seen[-1].get("stream") != "call-1":
                seen.append(next(events))
    assert "bedroom" not in str(seen)


def test_revoking_a_token_ends_its_open_connections_and_no_others(served, api):
    with (
        Api(served) as gone,
        gone.events() as events,
        gone.socket("/v1/streams/gone") as stream,
        api.socket("/v1/streams/kept") as kept,
    ):
        stream.send(QUIET)
        until(stream, state="started")
        assert run("token", "revoke", gone.name).status == 0
        assert list(events)[-1]["code"] == "unauthorized"
        assert until(stream, type="error")[-1]["code"] == "unauthorized"
        assert close_code(stream) == 1008
        eventually(lambda: not served.stream("gone"))
        assert refusal(gone.get("/v1/speakers")) == (401, "unauthorized")
        kept.send("end")
        assert until(kept, type="result")[-1]["state"] == "silence"
    assert gone.token not in served.output()


def test_tokens_are_managed_without_a_daemon_and_only_hashes_are_kept(home):
    token = run("token", "add", "pbx", "--only", "send", "--stream", "call-*").out
    assert re.fullmatch(r"spkd_[\w-]{43}\n", token)
    file = home / "tokens.json"
    assert token.strip() not in file.read_text()
    assert file.stat().st_mode & 0o077 == 0
    [listed] = run("token", "list", "--json").objects
    assert (listed["name"], listed["scopes"], listed["streams"]) == ("pbx", ["send"], ["call-*"])
    assert "exists" in run("token", "add", "pbx").refusal
    assert "cannot be limited" in run("token", "add", "a", "--manage", "--stream", "a").refusal
    assert "only at the end" in run("token", "add", "a", "--stream", "*-1").refusal
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")  # as some editors save it
    assert run("token", "revoke", "pbx").status == 0
    assert "no token" in run("token", "revoke", "pbx").refusal
    file.write_text("{")
    assert "damaged" in run("token", "list").refusal


def test_listeners_are_limited(api):
    def listen():
        connection = http.client.HTTPConnection(api.base_url.netloc.decode())
        stack.callback(connection.close)
        connection.request("GET", "/v1/events?type=turn", headers=api.bearer)
        return stack.enter_context(connection.getresponse()).status

    with ExitStack() as stack:
        statuses = [listen() for _ in range(MAX_LISTENERS + 1)]
    assert (statuses[0], statuses[-1]) == (200, 503)
    with ExitStack() as stack:
        eventually(lambda: listen() == 200)


def test_a_port_alone_means_loopback(served):
    sockets = psutil.Process(served.process.pid).net_connections("inet")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_it_leaves_loopback_only_with_tls_or_a_proxy(home):
    def listener(**options):
        return http_listener(f"0.0.0.0:{free_port()}", Settings(home=Home.at(home), **options))

    with pytest.raises(SpkdError, match=r"--tls-cert.*--behind-proxy"):
        listener()
    with pytest.raises(SpkdError, match="No such file"):
        listener(tls_cert=home / "none.pem")
    with pytest.raises(SpkdError, match="needs its certificate"):
        listener(tls_key=home / "key.pem")
    with listener(behind_proxy=True) as opened:
        assert opened.getsockname()[0] == "0.0.0.0"


def test_it_serves_tls_and_stops_cleanly_with_connections_open(home):
    need(shutil.which("openssl"), "openssl")
    cert, key, port = home / "cert.pem", home / "key.pem", free_port()
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=spkd -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", cert, "-keyout", key], check=True)
    trust = ssl.create_default_context(cafile=cert)
    with (
        Daemon(home, "--http", port, "--tls-cert", cert, "--tls-key", key) as daemon,
        Api(daemon, verify=trust) as api,
        api.socket("/v1/streams/a", ssl=trust) as stream,
        socket.create_connection(("127.0.0.1", port)),  # which must not hold up the stop
    ):
        assert api.get("/v1/speakers").json() == []
        with pytest.raises(httpx.TransportError):
            api.get(f"http://127.0.0.1:{port}/healthz")
        children = psutil.Process(daemon.process.pid).children()
        assert daemon.stop() == 0
        assert close_code(stream) == 1012
        assert not psutil.wait_procs(children, 10)[1]
