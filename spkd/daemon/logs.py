"""The log: readable on a terminal, JSON elsewhere. It holds no audio and names no speaker."""

import logging
import sys
import time
from collections import Counter

import structlog
from structlog.typing import EventDict, Processor

_LINES_PER_WINDOW = 20
_WINDOW_S = 60.0

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


class _Throttled:
    """A log for what peers can cause at will: a few lines of each kind a minute."""

    def __init__(self) -> None:
        self._window_ends = 0.0
        self._lines: Counter[str] = Counter()

    def info(self, event: str, **fields: object) -> None:
        if self._admits(event):
            log.info(event, **fields)

    def warning(self, event: str, **fields: object) -> None:
        if self._admits(event):
            log.warning(event, **fields)

    def tick(self, now: float) -> None:
        """Log how many lines were left out, once the minute is over."""
        if now >= self._window_ends:
            for event, lines in self._lines.items():
                if lines > _LINES_PER_WINDOW:
                    log.info("lines left out", of=event, count=lines - _LINES_PER_WINDOW)
            self._lines.clear()
            self._window_ends = now + _WINDOW_S

    def _admits(self, event: str) -> bool:
        self.tick(time.monotonic())
        self._lines[event] += 1
        return self._lines[event] <= _LINES_PER_WINDOW


throttled = _Throttled()


def configure_logs(level: str) -> None:
    rendering: list[Processor]
    if sys.stderr.isatty():
        # Strings are shown quoted, and tracebacks plain: the rich ones print local variables.
        console = structlog.dev.ConsoleRenderer(
            repr_native_str=True, exception_formatter=structlog.dev.plain_traceback, sort_keys=False
        )
        rendering = [structlog.processors.TimeStamper("%H:%M:%S", utc=False), console]
    else:
        rendering = [
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ]
    structlog.configure(
        processors=[structlog.processors.add_log_level, _without_nulls, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.getLevelNamesMapping()[level.upper()]
        ),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


def _without_nulls(_logger: object, _level: str, fields: EventDict) -> EventDict:
    return {key: value for key, value in fields.items() if value is not None}
