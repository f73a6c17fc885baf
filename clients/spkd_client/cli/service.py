"""`service`"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import platformdirs

from spkd_client.cli.program import examples, say
from spkd_client.errors import SpkdError
from spkd_client.portaudio import import_pyaudio

_UNIT_FILES = Path(__file__).parent.with_name("units")
_HIDDEN_FROM_SYSTEM_UNITS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


class _Unit(NamedTuple):
    name: str
    command: tuple[str, ...]
    uses_microphone: bool = False


_UNITS = {
    "daemon": _Unit("spkd", ("serve",), uses_microphone=True),
    "node": _Unit("spkd-node", ("push",), uses_microphone=True),
    "mqtt": _Unit("spkd-bridge@mqtt", ("bridge", "mqtt")),
    "wyoming": _Unit("spkd-bridge@wyoming", ("bridge", "wyoming")),
}


@click.group(epilog=examples("spkd service install", "spkd service install node"))
def service() -> None:
    """Run spkd under systemd."""


def _unit_command(*lines: str) -> Callable[[Callable[..., None]], click.Command]:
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
    return service.command(
        params=[words], epilog=examples(*lines), context_settings={"ignore_unknown_options": True}
    )


@_unit_command(
    "spkd service install",
    "spkd service install --mic webcam",
    "spkd service install node --credentials kitchen.key",
)
def install(words: tuple[str, ...]) -> None:
    """Put a user unit in place.

    Unless you name another, it runs the daemon on your microphone, or with spkd-client a node.
    Further options go to the unit's command: serve, push or bridge. To change them, install again.
    """
    unit, options = _chosen(words)
    text = _unit_text("user", unit, options)
    if unit.uses_microphone:
        import_pyaudio()  # Better said now than in the journal.
    if home := os.environ.get("SPKD_HOME"):
        setting = _quoted(f"SPKD_HOME={Path(home).expanduser().absolute()}")
        text = text.replace("[Service]\n", f"[Service]\nEnvironment={setting}\n")
    path = platformdirs.user_config_path("systemd") / "user" / f"{unit.name}.service"
    path.parent.mkdir(parents=True, exist_ok=True)
    replaced = path.exists()
    path.write_text(text, "utf-8")
    say(f"Wrote {path}. To start it, now and at every login:")
    say(f"  systemctl --user daemon-reload && systemctl --user enable --now {unit.name}")
    if replaced:
        say(f"If it is running already: systemctl --user restart {unit.name}")
    say("To start it at boot instead, add:")
    say("  loginctl enable-linger")


@_unit_command(
    "spkd service system --listen 192.168.1.10 | sudo tee /etc/systemd/system/spkd.service",
    "spkd service system mqtt | sudo tee /etc/systemd/system/spkd-bridge@mqtt.service",
)
def system(words: tuple[str, ...]) -> None:
    """Print a hardened system unit, for the daemon or a bridge."""
    unit, options = _chosen(words)
    if unit is _UNITS["node"]:
        raise SpkdError("a node's microphone belongs to a user; run `service install node`")
    for path in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__)):
        if any(path.is_relative_to(folder) for folder in _HIDDEN_FROM_SYSTEM_UNITS):
            raise SpkdError(
                f"a system unit cannot see {path}; install in /opt/spkd with the system's Python"
            )
    click.echo(_unit_text("system", unit, options), nl=False)


def _chosen(words: tuple[str, ...]) -> tuple[_Unit, list[str]]:
    if not words or words[0].startswith("-"):
        words = ("daemon" if _program().name == "spkd" else "node", *words)
    if words[0] not in _UNITS:
        raise click.UsageError(f'There is no unit "{words[0]}"; choose from {", ".join(_UNITS)}')
    return _UNITS[words[0]], list(words[1:])


def _unit_text(scope: str, unit: _Unit, options: list[str]) -> str:
    """The shipped unit, made to run this very installation with these options."""
    template = re.sub("@.*", "@", unit.name)
    text = (_UNIT_FILES / scope / f"{template}.service").read_text("utf-8")
    options = _checked(unit, options)
    module = str(_program().name).replace("-", "_")

    def exec_start(line: re.Match[str]) -> str:
        arguments = (_quoted(option).replace("$", "$$") for option in options)
        # -P keeps the working directory, which is the user's home, out of the import path.
        return " ".join(
            [f"ExecStart={_quoted(sys.executable)} -P -m {module}", line[1], *arguments]
        )

    return re.sub(r"^ExecStart=\S+ (.*)", exec_start, text, flags=re.MULTILINE)


def _checked(unit: _Unit, options: list[str]) -> list[str]:
    """The options, if the unit's command takes them, with the paths of files made absolute."""
    context = click.get_current_context().find_root()
    command: Any = context.command
    for word in unit.command:
        if (command := command.get_command(context, word)) is None:
            raise SpkdError(f"`{word}` is not part of spkd-client; install spkd in its place")
    parsed = command.make_context(" ".join(unit.command), options.copy(), context)
    files = [value for value in parsed.params.values() if isinstance(value, Path)]
    for file in files:
        if not file.exists():
            raise SpkdError(f"{file} does not exist; put it in place first")
    if unit.command[0] == "bridge":
        command.invoke(parsed)  # It checks its extras and addresses, and starts nothing.
    words = [word for o in options for word in (o.split("=", 1) if o.startswith("--") else [o])]
    return [str(Path(word).absolute()) if Path(word) in files else word for word in words]


def _program() -> click.Command:
    return click.get_current_context().find_root().command


def _quoted(word: str) -> str:
    """One word, as systemd.syntax(7) reads it."""
    if re.fullmatch(r"[\w@=:,./+-]+", word):
        return word
    escaped = re.sub(r'[\\"\x00-\x1f]', lambda match: f"\\x{ord(match[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'
