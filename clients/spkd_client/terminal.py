"""Text and progress that are safe to show on a terminal."""

import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Controls, lone surrogates (from undecodable file names), and line and paragraph separators.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# Overrides reorder the text around them. Joiners, which many scripts need, are left alone.
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey written as an escape."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    unsafe = (
        unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
    )
    return ascii(character)[1:-1] if unsafe else character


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
