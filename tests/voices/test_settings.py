import re
from pathlib import Path

import pytest

from spkd.settings import Settings, load_settings
from spkd_client.errors import SpkdError

EXAMPLE = Path(__file__).parents[2] / "config" / "config.toml"


def refusal(home, content):
    (home / "config.toml").write_bytes(content)
    with pytest.raises(SpkdError, match=r"config\.toml") as caught:
        load_settings()
    return str(caught.value)


def test_no_settings_are_needed(home):
    settings = load_settings()
    assert (settings.engine, settings.model, settings.listen) == ("gmm", None, None)
    assert not list(home.iterdir())


def test_options_beat_the_environment_which_beats_the_file(home, monkeypatch):
    (home / "config.toml").write_text("wrong_names = 0.1")
    assert load_settings().wrong_names == 0.1
    monkeypatch.setenv("SPKD_WRONG_NAMES", "0.2")
    assert load_settings(wrong_names=None).wrong_names == 0.2
    assert load_settings(wrong_names=0.03).wrong_names == 0.03


def test_a_model_makes_neural_the_default_but_not_the_rule(home, monkeypatch):
    monkeypatch.setenv("SPKD_MODEL", "/models/mine.onnx")
    assert load_settings().engine == "neural"
    assert load_settings(engine="gmm").engine == "gmm"


def test_a_background_model_leaves_gmm_the_default(home):
    assert load_settings(model="mine.npz").engine == "gmm"


def test_a_path_in_the_file_starts_at_the_files_folder(home):
    (home / "config.toml").write_text('model = "mine.onnx"')
    assert load_settings().model == home / "mine.onnx"


def test_the_example_shows_every_setting_with_a_valid_value(home):
    uncommented = re.sub(r"(?m)^#(?=\w+ =)", "", EXAMPLE.read_text())
    (home / "config.toml").write_text(uncommented)
    load_settings()
    assert set(re.findall(r"(?m)^(\w+) =", uncommented)) == {*Settings.__struct_fields__} - {"home"}


def test_a_file_saved_on_windows_reads_the_same(home):
    (home / "config.toml").write_bytes('\ufeffmic = "Café"\r\nwrong_names = 0.1\r\n'.encode())
    assert (load_settings().mic, load_settings().wrong_names) == ("Café", 0.1)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"wrong_name = 0.1", 'did you mean "wrong_names"'),
        (b'Engine = "gmm"', 'did you mean "engine"'),
        (b'[daemon]\nengine = "gmm"', "the settings are engine"),
        (b'home = "/"', 'no setting "home"'),
        (b"wrong_names = 5", "<= 0.2"),
        (b"wrong_names = nan", "wrong_names cannot be"),
        (b"model = 3", "model cannot be 3"),
        (b'log_level = "loud"', "log_level cannot be"),
        (b"engine = gmm", "line 1"),
        ('\nengine =\u00a0"gmm"\n'.encode(), r"engine =\xa0"),
        ("engine = “gmm”".encode(), "plain quotes"),
        ('engine = "gmm"'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(home, content, says):
    assert says in refusal(home, content)
