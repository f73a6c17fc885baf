"""Say how to install an optional part."""

from collections.abc import Iterator
from contextlib import contextmanager

from spkd_client.errors import SpkdError

_SYSTEM_PACKAGES = {"mic": "sudo apt install portaudio19-dev python3-dev gcc && "}


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs `extra`."""
    try:
        yield
    except ImportError as error:
        # By path, since spkd is installed from source and not from a registry.
        raise SpkdError(
            f"{error.name or error} is missing; install the {extra} extra from the clone (on a "
            f"node, from its clients/): {_SYSTEM_PACKAGES.get(extra, '')}pip install '.[{extra}]'"
        ) from error
