"""The shipped units, and those that `spkd service` makes of them, as systemd reads them."""

import grp
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from harness.needs import need
from spkd.cli import service
from spkd_client.credentials import Credentials
from tests.command import run
from tests.packaging.environment import ROOT

UNITS = sorted((ROOT / "systemd").glob("*/*.service"))
SYSTEM_UNITS = [unit for unit in UNITS if unit.parent.name == "system"]


def analyze(*arguments, **env):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    command = ["systemd-analyze", *arguments]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def verify(path, user, **env):
    """Without --recursive-errors, a misspelt key would pass."""
    scope = "--user" if user else "--system"
    options = ["--recursive-errors=no", "--man=no", scope]
    return analyze("verify", *options, path, XDG_RUNTIME_DIR=str(path.parent), **env)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    need(importlib.util.find_spec("pyaudio"), "PyAudio")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "systemd/user"


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: f"{unit.parent.name}/{unit.name}")
def test_systemd_accepts_every_line(unit, tmp_path):
    copy = tmp_path / unit.name
    copy.write_text(re.sub(r"ExecStart=\S+", "ExecStart=/bin/true", unit.read_text()))
    assert verify(copy, user=unit.parent.name == "user") == ""


@pytest.mark.parametrize("unit", SYSTEM_UNITS, ids=lambda unit: unit.name)
def test_system_units_are_hardened(unit):
    report = analyze("security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.5


def test_install_writes_a_unit_for_this_installation_and_this_home(installed, home):
    assert "systemctl --user" in run("service", "install").out
    text = (installed / "spkd.service").read_text()
    assert f"{sys.executable} -P -m spkd serve --mic\n" in text.replace('"', "")
    assert f"Environment=SPKD_HOME={home}\n" in text
    assert verify(installed / "spkd.service", user=True) == ""


def test_options_reach_the_command_as_they_were_typed(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my node.key").touch()
    name = 'Zoë\'s "100%" mic\\; %h'
    assert not run("service", "install", "node", "--mic", name, "--credentials=my node.key").status
    dump = verify(installed / "spkd-node.service", user=True, SYSTEMD_LOG_LEVEL="debug")
    line = re.search("Command Line: (.*)", dump)[1]
    assert line.endswith(
        f'--mic "Zoë\'s \\"100%\\" mic\\\\; %h" --credentials "{tmp_path}/my node.key"'
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["deamon"], "choose from daemon"),
        (["--mike"], "No such option"),
        (["node", "--channel", "0"], "--channel"),
        (["node", "--credentials", "absent.key"], "absent.key does not exist"),
        (["camera"], "needs a URL"),
        (["camera", "rtsp://door", "--mic"], "exactly one"),
        (["camera", "--url-file", __file__], "one URL"),
        (["camera", "--stream", "李" * 30, "rtsp://door"], "shorter --stream"),
        (["camera", __file__], "needs a URL"),
        (["camera", "--url-file", os.devnull], "regular file"),
        (["node", "rtsp://door"], "install a `camera`"),
        (["mqtt", "--broker", "http://localhost"], "not an address"),
        (["wyoming", "--host", "192.0.2.1"], "--allow"),
    ],
)
def test_a_unit_that_could_not_start_is_not_written(installed, words, cause):
    assert cause in run("service", "install", *words).refusal
    assert not installed.exists()


def test_each_camera_gets_a_unit_and_a_private_file_for_its_url(installed):
    install = partial(run, "service", "install", "camera")
    url = "rtsp://admin:hunter2%40$HOME@door.local/live?a=%h"
    assert install("rtsp://door.local/old").status == 0
    assert "installed already" in install(url).refusal
    assert install(url, "--stream", "door.local").status == 0
    done = install("rtsp://door.local/2", "--stream", "Zoë's yard")
    door, yard = sorted(installed.iterdir(), reverse=True)
    assert door.name == "spkd-camera@door.local.service"
    assert shlex.quote(yard.stem) in done.out
    assert verify(yard, user=True) == ""

    dump = verify(door, user=True, SYSTEMD_LOG_LEVEL="debug")
    *_, command, option, file, _, _ = shlex.split(re.search("Command Line: (.*)", dump)[1])
    assert (command, option, Path(file).read_text()) == ("push", "--url-file", url + "\n")
    assert Path(file).stat().st_mode & 0o777 == 0o600
    assert "hunter2" not in door.read_text()


def test_the_daemons_units_can_reach_its_certificate_and_key(installed, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [])
    monkeypatch.chdir(tmp_path)
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = ["--http", "--tls-cert", cert.name, "--tls-key", key.name]
    cert.touch()
    assert "key.pem does not exist" in run("service", "install", *options).refusal
    key.touch()
    assert run("service", "install", *options).status == 0
    text = (installed / "spkd.service").read_text().replace('"', "")
    assert f"--tls-cert {cert} --tls-key {key}\n" in text
    assert f"LoadCredential=file2:{key}\n" in run("service", "system", *options).out


def test_a_camera_gets_no_system_unit(monkeypatch):
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [])
    assert "service install camera" in run("service", "system", "camera", "rtsp://door").refusal


def test_a_bridge_is_installed_only_with_its_extra(installed, monkeypatch):
    assert run("service", "install", "wyoming").status == 0
    monkeypatch.setitem(sys.modules, "spkd.bridges.broker", None)
    assert "[mqtt]" in run("service", "install", "mqtt").refusal


def test_a_system_unit_is_printed_only_for_an_installation_that_it_can_see(monkeypatch, tmp_path):
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [sys.prefix])
    assert "/opt/spkd" in run("service", "system").refusal
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [])
    (tmp_path / "spkd.service").write_text(run("service", "system").out)
    assert "Group=spkd" in (tmp_path / "spkd.service").read_text()
    assert verify(tmp_path / "spkd.service", user=False) == ""


def test_a_system_bridge_gets_its_private_files_from_systemd(monkeypatch, tmp_path):
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [])
    monkeypatch.chdir(tmp_path)
    key, certificate = tmp_path / "100% mine.key", tmp_path / "client.pem"
    key.write_bytes(
        Credentials("hub", "tcp://a:1", "tcp://a:2", *["k" * 40] * 3, [], True).encode()
    )
    need(shutil.which("openssl"), "OpenSSL")
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub -keyout - -out -"
    certificate.write_bytes(subprocess.run(request.split(), capture_output=True).stdout)
    options = ["--broker", "mqtts://hub", "--cert-file=client.pem", "--credentials", key]

    text = run("service", "system", "mqtt", *options).out
    loaded = dict(re.findall(r"^LoadCredential=(\w+):(.*)", text, re.MULTILINE))
    given = dict(re.findall(r" (--[\w-]+) \$\{CREDENTIALS_DIRECTORY\}/(\w+)", text))
    assert {option: loaded[name].replace("%%", "%") for option, name in given.items()} == {
        "--cert-file": str(certificate),
        "--credentials": str(key),
    }
    (unit := tmp_path / "spkd-bridge@mqtt.service").write_text(text)
    assert verify(unit, user=False) == ""


@pytest.mark.parametrize("is_member", [False, True])
def test_a_node_outside_the_group_audio_is_told_to_join_it(installed, monkeypatch, is_member):
    groups = [grp.getgrnam("audio").gr_gid] if is_member else []
    monkeypatch.setattr(os, "getgroups", lambda: groups)
    assert ("--groups audio" in run("service", "install", "node").out) != is_member


@pytest.mark.parametrize("command", ["install", "system"])
def test_memory_limits_that_would_do_nothing_are_reported(
    installed, monkeypatch, tmp_path, command
):
    monkeypatch.setattr(service, "_HIDDEN_FROM_SYSTEM_UNITS", [])
    monkeypatch.setattr("spkd_client.cli.service._CGROUP_CONTROLLERS", listing := tmp_path / "list")
    listing.write_text("cpuset cpu io memory pids\n")
    assert run("service", command).err == ""
    listing.write_text("cpuset cpu io pids\n")
    assert "cgroup_enable=memory" in run("service", command).err
