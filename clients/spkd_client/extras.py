"""How to install an optional part, for a project that is installed from source and not by name."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from spkd_client.errors import SpkdError

_SYSTEM_PACKAGES = {"mic": "sudo apt install portaudio19-dev python3-dev gcc"}


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs `extra`."""
    try:
        yield
    except ImportError as error:
        steps = filter(None, [_SYSTEM_PACKAGES.get(extra), install_command(extra)])
        raise SpkdError(
            f"{error.name or error} is missing; install the {extra} extra: {' && '.join(steps)}"
        ) from error


def install_command(extra: str) -> str:
    """The command that adds `extra` from wherever this installation came from."""
    from importlib.metadata import distributions
    from importlib.util import find_spec

    installed = [*distributions(name="spkd"), *distributions(name="spkd-client")]
    record = installed[0].read_text("direct_url.json") if installed else None  # PEP 610
    target = _pip_target(installed[0].name, extra, record) if record else [f".[{extra}]"]
    installer = installed[0].read_text("INSTALLER") if installed else None
    if installer and installer.strip() == "uv" and not find_spec("pip"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *target])
    return shlex.join([sys.executable, "-m", "pip", "install", *target])


def _pip_target(project: str, extra: str, record: str) -> list[str]:
    from urllib.parse import unquote, urlsplit

    origin = json.loads(record)
    url = origin["url"]
    if origin.get("dir_info", {}).get("editable"):
        return ["-e", f"{unquote(urlsplit(url).path)}[{extra}]"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return [f"{project}[{extra}] @ {url}"]
