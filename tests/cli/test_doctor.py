import json
import socket

import pytest

from harness.running import Daemon, free_port
from harness.virtual_mic import VirtualMic
from spkd import SpkdError
from spkd.daemon.keys import Keyring
from spkd_client.home import Home
from tests.command import finish, run, start


def findings(done):
    found = {f["part"]: (f["state"], f["message"]) for f in map(json.loads, done.out.splitlines())}
    assert done.status == any(state == "fault" for state, _ in found.values())
    return found


def doctor():
    return findings(run("doctor", "--json"))


def fault_in(part):
    state, message = doctor()[part]
    assert state == "fault"
    return message


def test_a_new_home_has_no_fault_and_is_told_what_to_do(home):
    done = run("doctor")
    assert done.status == 0 and "spkd enroll" in done.out and "spkd serve" in done.out
    assert list(doctor()) == ["config", "store", "model", "microphone", "sockets"]
    assert not list(home.iterdir())


def test_a_misspelt_setting_is_found(home):
    (home / "config.toml").write_text('engin = "gmm"')
    assert 'did you mean "engine"' in fault_in("config")


@pytest.mark.parametrize(
    ("config", "spoil_keys"),
    [
        ('audio = "tcp://0.0.0.0:{free}"', None),
        ('events = "udp://127.0.0.1:{free}"', None),
        ('audio = "ipc://{home}/missing/audio"', None),
        ('audio = "tcp://127.0.0.1:{free}"\nmetrics = "{free}"', None),
        ('metrics = "{taken}"', None),
        ('listen = "127.0.0.1:{free}"', lambda text, keys: text[:-9]),
        ('listen = "127.0.0.1:{free}"', lambda text, keys: text.replace(keys.secret_key, "#" * 40)),
    ],
)
def test_whatever_stops_serve_is_found_in_the_same_words(home, config, spoil_keys):
    if spoil_keys:
        keys, path = Keyring(Home.find()).keys(), home / "keys.json"
        path.write_text(spoil_keys(path.read_text(), keys))
    with socket.create_server(("127.0.0.1", 0)) as other:
        config = config.format(home=home, free=free_port(), taken=other.getsockname()[1])
        (home / "config.toml").write_text(config)
        assert fault_in("config") in finish(start("serve")).refusal


def test_a_store_that_others_can_read_is_found(enrolled):
    (enrolled / "voices.db").chmod(0o644)
    assert "chmod 600" in fault_in("store")


def test_damaged_audio_is_found(enrolled):
    with (enrolled / "voices.db").open("r+b") as file:
        file.seek(50 * 4096 + 100)
        file.write(b"rot")
    assert "damaged" in fault_in("store")


def test_a_missing_model_is_found(home, monkeypatch):
    monkeypatch.setenv("SPKD_MODEL", "gone.onnx")
    assert "gone.onnx" in fault_in("model")


def test_a_home_too_deep_for_sockets_is_found(home, monkeypatch):
    monkeypatch.setenv("SPKD_HOME", str(home / ("x" * 100)))
    assert "too long" in fault_in("sockets")


def test_a_daemon_is_healthy_until_a_reload_fails(enrolled):
    own_addresses = f'metrics = "{free_port()}"\naudio = "ipc://{enrolled}/more"'
    (enrolled / "config.toml").write_text(own_addresses)
    with Daemon(enrolled) as daemon:
        found = doctor()
        assert [found[part][0] for part in ("config", "store", "sockets")] == ["ok"] * 3
        (enrolled / "config.toml").write_text("oops")
        with pytest.raises(SpkdError):
            daemon.control.reload()
        (enrolled / "config.toml").unlink()
        assert "spkd reload" in fault_in("sockets")


def test_a_muted_microphone_is_found(home, monkeypatch):
    with VirtualMic() as mic:
        for variable, value in mic.env.items():
            monkeypatch.setenv(variable, value)
        state, message = findings(finish(start("doctor", "--json", "--mic", mic.device)))[
            "microphone"
        ]
    assert state == "fault" and "unmute" in message
