import json

import pytest

from spkd import SpkdError
from tests.command import finish, run, start
from tests.running import Daemon
from tests.virtual_mic import VirtualMic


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
    with Daemon(enrolled) as daemon:
        assert [doctor()[part][0] for part in ("store", "sockets")] == ["ok", "ok"]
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
