"""Settings: a TOML file, overridden by the environment, overridden by options."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from spkd_client.errors import SpkdError
from spkd_client.home import Home
from spkd_client.portaudio import DEFAULT_DEVICE


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Each field but `home` is a key of the config file and, as SPKD_FIELD, a variable."""

    home: Home
    engine: str = "gmm"  # "neural" when there is an ONNX model
    model: Path | None = None
    segmentation: Path | None = None  # the model with which `diarize` finds overlap
    wrong_names: Annotated[float, msgspec.Meta(gt=0, le=0.2)] | None = None  # the engine's own
    noise_compensation: bool = False  # shows as `+compensated` after an LPC engine's name
    mic: str | None = None
    listen: str | None = None
    audio: str | None = None
    events: str | None = None
    metrics: str | None = None
    http: str | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False  # which provides TLS, so that `http` may leave loopback without it
    log_level: Literal["debug", "info", "warning", "error"] = "info"


_TYPES = {f.name: f.type for f in msgspec.structs.fields(Settings) if f.name != "home"}


def load_settings(home: Home | None = None, **overrides: Any) -> Settings:
    """Read the settings afresh. An override of None is an option that was not given."""
    home = home or Home.find()
    environment = {key: os.environ.get(f"SPKD_{key.upper()}") for key in _TYPES}
    values = {
        **dict(_checked(_read_file(home.config), str(home.config), home.config.parent)),
        **dict(_checked(environment, "the environment", Path())),
    }
    if overrides.get("mic") == DEFAULT_DEVICE and "mic" in values:
        del overrides["mic"]  # A bare --mic means the microphone that the settings name.
    values.update(check_options(overrides))
    if "model" not in values and (chosen := chosen_model(home)):
        values["model"] = chosen
    if (installed := installed_segmentation(home)).exists():
        values.setdefault("segmentation", installed)
    if "model" in values and values["model"].suffix != ".npz":  # which is gmm's background model
        values.setdefault("engine", "neural")
    if values.get("noise_compensation") and re.fullmatch(r"lpcc?-\w+", values.get("engine", "")):
        values["engine"] += "+compensated"
    return Settings(home=home, **values)


def check_options(overrides: dict[str, Any]) -> dict[str, Any]:
    """The overrides that were given, each with its setting's type."""
    return dict(_checked(overrides, "the options", Path()))


def chosen_model(home: Home) -> Path | None:
    """The default that `spkd model` chose. A deleted one counts, so that loading it fails."""
    links = filter(os.path.islink, chosen_model_links(home))
    return next((link.resolve() for link in links), None)


def chosen_model_links(home: Home) -> tuple[Path, Path]:
    """The link to the default model, which outlasts `models/`, and where 0.1.0 kept that link."""
    return home.data / "default-model", home.data / "models" / "default"


def upgrade_model_link(home: Home) -> None:
    """Copy 0.1.0's link out of `models/`, since deleting that folder would erase the choice."""
    link, former_link = chosen_model_links(home)
    with suppress(OSError):  # There is none, it is copied already, or the home is read-only.
        link.symlink_to("models" / former_link.readlink())


def installed_segmentation(home: Home) -> Path:
    """Where `spkd model pull` puts the segmentation model."""
    return (home.data / "models").resolve() / "segmentation.onnx"


def suggestion(word: str, choices: Iterable[str]) -> str | None:
    """The question to ask of someone who may have misspelt one of the choices."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f'did you mean "{close[0]}"?' if close else None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        return tomllib.loads(text)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise SpkdError(f"cannot read {path}: {error.strerror}; check its permissions") from error
    except UnicodeDecodeError as error:
        raise SpkdError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        # Escaped, since the cause is often a curly quote or a space that only looks like one.
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1 if number else -1]
        raise SpkdError(
            f"{path} is not valid TOML: {error} in {line[:80]!a}; "
            'write lines like engine = "gmm", with plain quotes and spaces'
        ) from error


def _checked(values: dict[str, Any], origin: str, folder: Path) -> Iterator[tuple[str, Any]]:
    """Give each value its field's type. An empty one is unset, and paths start at `folder`."""

    def to_path(_type: type, text: str) -> Path:
        return (folder / os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's can raise)

    for key, value in values.items():
        if key not in _TYPES:
            remedy = suggestion(key.lower(), _TYPES) or f"the settings are {', '.join(_TYPES)}"
            raise SpkdError(f'there is no setting "{key}" (in {origin}); {remedy}')
        if value in (None, ""):
            continue
        try:
            yield key, msgspec.convert(value, _TYPES[key], strict=False, dec_hook=to_path)
        except msgspec.ValidationError as error:
            remedy = _remedy(_TYPES[key]) or str(error)
            raise SpkdError(f"{key} cannot be {value!r} (in {origin}): {remedy}") from error


def _remedy(kind: Any) -> str | None:
    """For the types of which msgspec's own message says too little."""
    if get_origin(kind) is Literal:
        return f"choose from {', '.join(get_args(kind))}"
    return "write it as text, in quotes" if kind in (str, str | None, Path | None) else None
