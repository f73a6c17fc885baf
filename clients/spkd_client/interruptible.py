"""Wait for a library that neither stops for Ctrl-C nor passes it on."""

from collections.abc import Iterator
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def interruptible(items: Iterator[T]) -> Iterator[T]:
    """Get each item in another thread, which leaves this one free to handle signals."""

    def fetch(item: Future[T]) -> None:
        try:
            item.set_result(next(items))
        except Exception as error:
            item.set_exception(error)

    while True:
        item = Future[T]()
        Thread(target=fetch, args=[item], daemon=True).start()  # An executor would delay the exit.
        if isinstance(item.exception(), StopIteration):
            return
        yield item.result()
