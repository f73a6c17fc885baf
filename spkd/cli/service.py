"""`spkd service`: the client's `install`, and system units."""

import sys
from pathlib import Path

import click

from spkd_client.cli.program import examples
from spkd_client.cli.service import (
    argument,
    check_memory_limits,
    chosen_unit,
    install,
    unit_command,
    unit_text,
)
from spkd_client.errors import SpkdError

_HIDDEN_FROM_SYSTEM_UNITS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


@unit_command(
    "spkd service system --listen 192.168.1.10 | sudo tee /etc/systemd/system/spkd.service",
    "spkd service system mqtt | sudo tee /etc/systemd/system/spkd-bridge@mqtt.service",
)
def system(words: tuple[str, ...]) -> None:
    """Print a hardened system unit, for the daemon or a bridge."""
    if words[:1] == ("node",):
        raise SpkdError("a node's microphone belongs to a user; run `service install node`")
    for path in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__)):
        if any(path.is_relative_to(folder) for folder in _HIDDEN_FROM_SYSTEM_UNITS):
            raise SpkdError(
                f"a system unit cannot see {path}; install in /opt/spkd with the system's Python"
            )
    unit, options = chosen_unit(words)
    if unit.command == ("push",):
        raise SpkdError("a camera has only a user unit; run `service install camera`")
    # The unit's user cannot read a private file or a home folder, so systemd hands over a copy.
    files = dict.fromkeys(option for option in options if isinstance(option, Path))
    if odd := [file for file in files if not _fits_on_a_line(str(file))]:
        raise SpkdError(f"systemd cannot load {odd[0]}; give the file a plainer name")
    names = {file: f"file{number}" for number, file in enumerate(files, 1)}
    settings = [
        f"LoadCredential={name}:{str(file).replace('%', '%%')}" for file, name in names.items()
    ]
    copies = {file: f"${{CREDENTIALS_DIRECTORY}}/{name}" for file, name in names.items()}
    arguments = [copies[o] if isinstance(o, Path) else argument(o) for o in options]
    click.echo(unit_text("system", unit, arguments, settings), nl=False)
    check_memory_limits()


def _fits_on_a_line(path: str) -> bool:
    """LoadCredential= has no quoting."""
    return path.isprintable() and not path.endswith((" ", "\\"))


service = click.Group(
    "service",
    [install, system],
    help="Run spkd under systemd.",
    epilog=examples("spkd service install", "spkd service install node"),
)
