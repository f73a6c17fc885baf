"""What `spkd` and `spkd-client` share: lazy commands, one-line failures and quiet exits."""

import importlib
import io
import json
import os
import re
import signal
import sys
import warnings
from collections import UserDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from spkd_client.coredump import disable_core_dumps
from spkd_client.errors import LostAudioWarning, SpkdError, UnusedTrackWarning
from spkd_client.terminal import printable

# A misplaced URL is quoted in its error, perhaps as a path, and must not bring its password along.
_SECRET_URL = re.compile(
    r"""(
        \b[a-z]{3,}:/+ (?= [^\s/]*:\S*@ | \S*= )  # with a login or a parameter
        | \brt[sm]ps?:/+ (?= [^\s/]+/ )           # a camera's, whose path may be a key
    ) \S* [^\s'"):;]""",
    re.IGNORECASE | re.VERBOSE,
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def say(text: str) -> None:
    click.echo(printable(text))


def remark(text: str) -> None:
    """Print on standard error, so that the line stays out of a piped result."""
    click.echo(printable(text), err=True)


@contextmanager
def until_stopped() -> Iterator[None]:
    """For work whose normal end is Ctrl-C, SIGTERM or the closing of its terminal."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # A signal that nohup ignores stays ignored.
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def examples(*lines: str) -> str:
    """An epilog for `--help`, left unwrapped. In `spkd-client`, that name replaces `spkd`."""
    if Path(sys.argv[0]).name == "spkd-client":
        lines = tuple(re.sub(r"\bspkd(?= )", "spkd-client", line) for line in lines)
    return "\n  ".join(["\b\nExamples:", *lines])


class _LazyCommands(UserDict[str, Any]):
    """Holds the names of modules, and imports one when its command is used."""

    def __getitem__(self, name: str) -> Any:
        return getattr(importlib.import_module(self.data[name]), name)


class Program(click.Group):
    """`commands` maps a name to the module that has a command of that name."""

    def __init__(
        self, name: str, commands: Mapping[str, str], help: str, epilog: str | None = None
    ) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(
            name, _LazyCommands(commands), help=help, epilog=epilog, context_settings=settings
        )
        click.version_option(package_name=name, message="%(prog)s %(version)s")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order given, which click would sort

    def run(self) -> NoReturn:
        """Run the command line, and exit the process with its status."""
        disable_core_dumps()  # Nearly every command holds audio or a key.
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # closed, as by `>&-`
                setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A name that the locale cannot encode is shown escaped instead of ending the command.
            sys.stdout.reconfigure(errors="backslashreplace")
        with self._reporting_losses() as losses:
            status = self._exit_status() or int(bool(losses))
        try:
            sys.stdout.flush()
        except OSError:  # A closed pipe or a full disk, on which Python would fail again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(status)

    def invoke(self, ctx: click.Context) -> None:
        # Caught here because click's own handlers print "Aborted!" and exit with 1.
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            ctx.exit(128 + signal.SIGPIPE)

    def _exit_status(self) -> int:
        try:
            return self.main(prog_name=self.name, standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            return error.exit_code
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else self.name
            cause = " ".join(error.format_message().split()).rstrip(".")
            self._complain(f"{cause} (see `{command} --help`)")
            return error.exit_code
        except (click.ClickException, SpkdError) as error:
            self._complain(str(error))
        except OSError as error:
            cause = error.strerror or str(error)
            self._complain(f"{error.filename}: {cause}" if error.filename else cause)
        except click.Abort:
            pass  # The user declined at a prompt.
        return 1

    @contextmanager
    def _reporting_losses(self) -> Iterator[set[str]]:
        """Print each warning about a damaged file once, and collect them for the exit status."""
        losses: set[str] = set()
        show_other = warnings.showwarning

        def show(warning: Warning | str, *details: Any) -> None:
            if isinstance(warning, UnusedTrackWarning):
                self._complain(str(warning))
            elif not isinstance(warning, LostAudioWarning):
                show_other(warning, *details)
            elif str(warning) not in losses:
                losses.add(str(warning))
                self._complain(str(warning))

        with warnings.catch_warnings(action="always", category=LostAudioWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            yield losses

    def _complain(self, message: str) -> None:
        remark(f"{self.name}: " + _SECRET_URL.sub(r"\1...", message))
