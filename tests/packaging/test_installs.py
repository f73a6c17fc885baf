"""What users install works away from the checkout, with no more than it declares."""

import shutil
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from harness.needs import need
from harness.running import Daemon
from spkd.demo import sentences
from tests.command import finish
from tests.packaging.environment import ROOT, Environment, build_wheel


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("wheel")).install(wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    need(shutil.which("git") and (ROOT / ".git").exists(), "git and a clone")
    return Environment(tmp_path_factory.mktemp("git")).install(f"git+{ROOT.as_uri()}")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    wheel = build_wheel(ROOT / "clients", tmp_path_factory.mktemp("dist"))
    return Environment(tmp_path_factory.mktemp("node")).install(wheel)


def test_the_wheel_holds_the_client_the_models_the_units_and_the_clips(wheel):
    files = [Path(name) for name in zipfile.ZipFile(wheel).namelist()]
    assert {file.parts[0] for file in files if "dist-info" not in str(file)} == {
        "spkd",
        "spkd_client",
    }
    for pattern, folder in [("*.npz", "spkd"), ("*.opus", "spkd"), ("*.service", "systemd")]:
        expected = sorted(path.name for path in (ROOT / folder).rglob(pattern))
        assert sorted(file.name for file in files if file.match(pattern)) == expected != []


def test_the_demo_names_two_voices_and_not_the_third_and_leaves_nothing(from_wheel, from_git):
    with tempfile.TemporaryDirectory() as scratch:
        hostile = {"TMPDIR": scratch, "SPKD_ENGINE": "none", "SPKD_MIC": "none"}
        demos = [each.start("spkd", "demo", **hostile) for each in (from_wheel, from_git)]
        outcomes = [finish(demo) for demo in demos]
        assert not list(Path(scratch).iterdir())
    for outcome in outcomes:
        assert (outcome.status, outcome.err) == (0, "")
        table = outcome.out.split("spkd said\n")[1].split("\n\n")[0]
        rows = [line.split()[1:] for line in table.splitlines()]
        assert rows == [["Linda", "Linda"], ["John", "John"], ["Cori", "unknown"]] * 2


def test_a_missing_extra_is_explained(from_wheel, node):
    for environment, program in [(from_wheel, "spkd"), (node, "spkd-client")]:
        refusal = finish(environment.start(program, "devices")).refusal
        assert "portaudio19-dev" in refusal and "pip install '.[mic]'" in refusal


def test_the_node_alone_sends_a_file_without_the_numeric_libraries(node, home):
    assert not {"scipy", "sklearn", "onnxruntime", "spkd"} & {
        p.name for p in node.packages.iterdir()
    }
    with Daemon(home):
        outcome = finish(node.start("spkd-client", "push", sentences("Cori")[4]))
    assert outcome.out.startswith("cori-5: unknown"), outcome.err


def test_the_node_alone_knows_its_own_name_and_unit(node):
    assert "spkd-client push --stream" in finish(node.start("spkd-client", "push", "-h")).out
    assert "install spkd" in finish(node.start("spkd-client", "service", "install", "mqtt")).refusal
    assert (node.packages / "spkd_client/units/user/spkd-node.service").is_file()


def test_the_two_packages_agree_on_versions():
    root, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "clients")
    )
    assert root["version"] == client["version"]
    assert set(client["dependencies"]) <= set(root["dependencies"])
