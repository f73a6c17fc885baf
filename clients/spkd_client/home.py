"""Where spkd keeps its files and sockets, and which daemon a command means."""

import fcntl
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from spkd_client.errors import SpkdError

CONFIG_NAME = "config.toml"
# A daemon that is starting or stopping holds its lock for a moment without listening.
_START_OR_STOP_S = 3.0


@dataclass(frozen=True)
class Home:
    """The paths of one daemon. Looking them up creates no file or folder."""

    config: Path  # the settings file, which need not exist
    data: Path  # voices, models and keys
    runtime: Path  # where a daemon started from here puts its sockets

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Home":
        """Everything in one folder, as SPKD_HOME asks."""
        root = Path(folder).expanduser().absolute()
        return cls(root / CONFIG_NAME, root, root / "run")

    @classmethod
    def own(cls) -> "Home":
        """Where this process would serve: SPKD_HOME, else systemd's folders, else XDG's."""
        if folder := os.environ.get("SPKD_HOME"):
            return cls.at(folder)
        config = _from_systemd("CONFIGURATION_DIRECTORY") or platformdirs.user_config_path("spkd")
        data = _from_systemd("STATE_DIRECTORY") or platformdirs.user_data_path("spkd")
        # Without a session, stay in the data folder: under /tmp another user could get there first.
        session = user_runtime_dir()
        runtime = session / "spkd" if os.path.isdir(session) else data / "run"  # noqa: PTH112
        return cls(config / CONFIG_NAME, data, _from_systemd("RUNTIME_DIRECTORY") or runtime)

    @classmethod
    def find(cls) -> "Home":
        """The user's own home, or the system unit's if that has run and the user has no daemon."""
        own = cls.own()
        if os.environ.get("SPKD_HOME") or not SYSTEM_HOME.runtime.is_dir() or own._lock_holder():
            return own
        return SYSTEM_HOME

    @property
    def foreign(self) -> bool:
        """Whether the files are the system daemon's, which others reach only through it."""
        return self == SYSTEM_HOME

    @property
    def control(self) -> Path:
        return self._sockets() / "control"

    @property
    def audio(self) -> str:
        return f"ipc://{self._sockets()}/audio"

    @property
    def events(self) -> str:
        return f"ipc://{self._sockets()}/events"

    @property
    def lock(self) -> Path:
        """The daemon holds a lock on this file, and writes its pid and sockets' folder in it."""
        return self.data / "daemon.lock"

    def is_served(self) -> bool:
        """Whether a daemon runs on this data. One that cannot be reached is an error."""
        deadline = time.monotonic() + _START_OR_STOP_S
        while (listening := is_listening(self.control)) != bool(holder := self._lock_holder()):
            if self.foreign and not os.access(self.data, os.X_OK):
                break  # This user cannot see the lock, so only the socket can tell.
            if time.monotonic() > deadline:
                raise SpkdError(
                    f"the daemon of {self.data} (process {holder[0]}) has lost its sockets in "
                    f"{holder[1]}, as happens at logout: restart it"
                    if holder
                    else f"the daemon at {self.runtime} does not use the voices in {self.data}: "
                    "give it and this command the same XDG_DATA_HOME, or restart it"
                )
            time.sleep(0.05)
        return listening

    def _lock_holder(self) -> tuple[str, Path] | None:
        """The pid and the sockets' folder of the daemon that holds the lock, if one does."""
        with suppress(OSError), self.lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                pid, _, folder = os.fsdecode(file.read()).partition("\n")
                return pid, Path(folder or self.runtime)
        return None

    def _sockets(self) -> Path:
        """A daemon that was started in another environment has its sockets elsewhere."""
        return holder[1] if (holder := self._lock_holder()) else self.runtime


SYSTEM_HOME = Home(Path("/etc/spkd") / CONFIG_NAME, Path("/var/lib/spkd"), Path("/run/spkd"))


def user_runtime_dir() -> Path:
    """The login session's folder for sockets. It does not exist outside a login."""
    return Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")


def is_listening(path: Path) -> bool:
    """Whether a live process accepts connections on the Unix socket at `path`."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except BlockingIOError:  # its queue of connections is full
            return True
        except PermissionError:
            raise SpkdError(
                f"the daemon at {path.parent} does not admit you: join the group spkd and log in "
                "again, or set SPKD_HOME to use a home of your own"
            ) from None
        except OSError:
            return False
    return True


def _from_systemd(variable: str) -> Path | None:
    """A folder that systemd made for spkd, and not for some service that runs its commands."""
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.name == "spkd" else None
