"""`service install`, and what it shares with `spkd service system`."""

import grp
import os
import re
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import click
import platformdirs

from spkd_client.cli.program import examples, remark, say
from spkd_client.cli.push import chosen_source, stream_name
from spkd_client.errors import SpkdError
from spkd_client.portaudio import JOIN_AUDIO_GROUP, import_pyaudio
from spkd_client.url import Url, is_url

_UNIT_FILES = Path(__file__).parent.with_name("units")
_CGROUP_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")
_MAX_INSTANCE = 230  # A unit's whole name may have 255 characters.


class Unit(NamedTuple):
    name: str
    command: tuple[str, ...]
    uses_microphone: bool = False
    url: Url | None = None  # to be kept in a private file, since every user can read a unit


_UNITS = {
    "daemon": Unit("spkd", ("serve",), uses_microphone=True),
    "node": Unit("spkd-node", ("push",), uses_microphone=True),
    "camera": Unit("spkd-camera@", ("push",)),
    "mqtt": Unit("spkd-bridge@mqtt", ("bridge", "mqtt")),
    "wyoming": Unit("spkd-bridge@wyoming", ("bridge", "wyoming")),
}


def unit_command(*lines: str) -> Callable[[Callable[..., None]], click.Command]:
    """A subcommand whose arguments are a unit and the options of the command that it runs."""
    words = click.Argument(
        ["words"],
        nargs=-1,
        type=click.UNPROCESSED,
        metavar=f"[{'|'.join(_UNITS)}] [ITS OPTIONS]",
        shell_complete=lambda _context, _parameter, typed: [
            u for u in _UNITS if u.startswith(typed)
        ],
    )
    return click.command(
        params=[words], epilog=examples(*lines), context_settings={"ignore_unknown_options": True}
    )


@unit_command(
    "spkd service install",
    "spkd service install --mic webcam",
    "spkd service install node --credentials kitchen.key",
    "spkd service install camera --stream door rtsp://admin:secret@192.168.1.20/stream1",
)
def install(words: tuple[str, ...]) -> None:
    """Put a user unit in place.

    Unless you name another, it runs the daemon on your microphone, or with spkd-client a node.
    Further options go to the unit's command: serve, push or bridge. To change them, install again.
    """
    unit, options = chosen_unit(words)
    if unit.uses_microphone:
        import_pyaudio()  # Fail here, and not later in the journal.
    settings = []
    if home := os.environ.get("SPKD_HOME"):
        settings.append("Environment=" + _quoted(f"SPKD_HOME={Path(home).expanduser().absolute()}"))
    if unit.url:
        options = ["--url-file", _save_url(unit.url, unit.name), *options]
    text = unit_text("user", unit, list(map(argument, options)), settings)
    path = _user_unit_path(unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    replaced = path.exists()
    path.write_text(text, "utf-8")
    name = shlex.quote(unit.name)
    say(f"Wrote {path}. To start it, now and at every login:")
    say(f"  systemctl --user daemon-reload && systemctl --user enable --now {name}")
    if replaced:
        say(f"If it is running already: systemctl --user restart {name}")
    say("To start it at boot instead, add:")
    say("  loginctl enable-linger")
    if unit.uses_microphone and _lacks_audio_group():
        say("Without a login at the screen, the microphone also needs the group audio:")
        say(f"  {JOIN_AUDIO_GROUP} && sudo reboot")
    check_memory_limits()


service = click.Group(
    "service",
    [install],
    help="Run a capture node under systemd.",
    epilog=examples("spkd service install node --credentials kitchen.key"),
)


def chosen_unit(words: tuple[str, ...]) -> tuple[Unit, list[str | Path]]:
    """The unit and its options, if its command takes them. Files come as absolute paths."""
    if not words or words[0].startswith("-"):
        words = ("daemon" if _program().name == "spkd" else "node", *words)
    if words[0] not in _UNITS:
        raise click.UsageError(f'There is no unit "{words[0]}"; choose from {", ".join(_UNITS)}')
    unit, options = _UNITS[words[0]], words[1:]
    context = click.get_current_context().find_root()
    command: Any = context.command
    for word in unit.command:
        if (command := command.get_command(context, word)) is None:
            raise SpkdError(f"`{word}` is not part of spkd-client; install spkd in its place")
    parsed = command.make_context(" ".join(unit.command), list(options), context)
    files = [value for value in parsed.params.values() if isinstance(value, Path)]
    for file in files:
        if not file.exists():
            raise SpkdError(f"{file} does not exist; put it in place first")
    if unit.command[0] == "bridge":
        command.invoke(parsed)  # It checks its extras and addresses, and starts nothing.
    if words[0] == "camera":
        unit = _camera_unit(parsed)
        options = tuple(option for option in options if not is_url(option))
    elif words[0] == "node" and (parsed.params["source"] or parsed.params["url_file"]):
        raise click.UsageError("A node's unit sends a microphone; for a URL, install a `camera`")
    split = [word for o in options for word in (o.split("=", 1) if o.startswith("--") else [o])]
    return unit, [Path(word).absolute() if Path(word) in files else word for word in split]


def unit_text(scope: str, unit: Unit, arguments: list[str], settings: list[str]) -> str:
    """The shipped unit, with more settings, made to run this installation with these arguments."""
    template = re.sub("@.*", "@", unit.name)
    text = (_UNIT_FILES / scope / f"{template}.service").read_text("utf-8")
    module = str(_program().name).replace("-", "_")
    # -P keeps the working directory, which is the user's home, out of the import path.
    start = f"ExecStart={_quoted(sys.executable)} -P -m {module}"
    return re.sub(
        r"^ExecStart=\S+ (.*)",
        lambda line: "\n".join([*settings, " ".join([start, line[1], *arguments])]),
        text,
        flags=re.MULTILINE,
    )


def argument(option: str | Path) -> str:
    return _quoted(str(option)).replace("$", "$$")


def check_memory_limits() -> None:
    with suppress(FileNotFoundError):
        if "memory" not in _CGROUP_CONTROLLERS.read_text().split():
            remark(
                "The kernel's memory controller is off, so systemd can neither limit this unit's "
                "memory nor keep its audio out of swap. On Raspberry Pi OS, add "
                "cgroup_enable=memory to the line in /boot/firmware/cmdline.txt and reboot."
            )


def _camera_unit(push: click.Context) -> Unit:
    """One for each stream, so that a machine can hear many cameras."""
    given = push.params
    if not isinstance(given["source"], Url) and not given["url_file"]:
        raise click.UsageError("A camera's unit needs a URL or --url-file")
    if given["url_file"] and not given["url_file"].is_file():
        raise SpkdError("the unit reads --url-file at every start, so it must be a regular file")
    stream = stream_name(given["stream"], chosen_source(push), given["credentials"])
    instance = quote(stream, safe="").replace("~", "%7E").replace("%", "\\x")  # as systemd escapes
    if len(instance) > _MAX_INSTANCE:
        raise SpkdError(f'"{stream}" is too long for the name of a unit; choose a shorter --stream')
    unit = _UNITS["camera"]
    unit = unit._replace(name=unit.name + instance, url=given["source"])
    # The cameras of one recorder share a host, and so would share a name.
    if given["stream"] is None and _user_unit_path(unit).exists():
        raise SpkdError(
            f'a camera "{stream}" is installed already; give --stream with another name to add '
            "this one, or with that name to replace it"
        )
    return unit


def _user_unit_path(unit: Unit) -> Path:
    return platformdirs.user_config_path("systemd") / "user" / f"{unit.name}.service"


def _save_url(url: Url, name: str) -> Path:
    path = platformdirs.user_config_path("spkd") / f"{name}.url"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # It may be open to others.
    path.touch(0o600, exist_ok=False)
    path.write_text(url.secret + "\n", "utf-8")
    say(f"Wrote the URL to {path}, which only you can read.")
    return path


def _lacks_audio_group() -> bool:
    with suppress(KeyError):
        return grp.getgrnam("audio").gr_gid not in os.getgroups()
    return False


def _program() -> click.Command:
    return click.get_current_context().find_root().command


def _quoted(word: str) -> str:
    """One word, as systemd.syntax(7) reads it."""
    if re.fullmatch(r"[\w@=:,./+-]+", word):
        return word
    escaped = re.sub(r'[\\"\x00-\x1f]', lambda match: f"\\x{ord(match[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'
