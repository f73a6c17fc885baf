"""A progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spkd_client.terminal import printable


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float | None], None]]:
    """Yield `progress(done, total)`, drawn on standard error if that is a terminal.

    The bar appears at the first call and is gone afterwards. A total of None means unknown.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import Progress, TextColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        # Lines for the same terminal go above the bar; results for a pipe or file go there.
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(printable(description), total=None)

    def progress(done: float, total: float | None) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()

    try:
        yield progress
    finally:
        bar.stop()
