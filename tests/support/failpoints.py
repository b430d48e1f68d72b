"""Observes or interrupts the product at its log messages, which name its steps."""

import logging
import re
from contextlib import contextmanager
from itertools import count

import pytest

LOGGER = logging.getLogger("mmxgraph")


class InjectedFailure(Exception):  # noqa: N818
    pass


class MatchHandler(logging.Handler):
    def __init__(self, pattern, callback):
        super().__init__()
        self.pattern = re.compile(pattern)
        self.callback = callback

    def handle(self, record):
        """Bypass the handler's lock, since the callback may log from another thread."""
        if self.pattern.search(record.getMessage()):
            self.callback(record.getMessage())


@contextmanager
def handle_logs(pattern, callback):
    handler = MatchHandler(pattern, callback)
    previous_level = LOGGER.level
    LOGGER.setLevel(logging.DEBUG)
    LOGGER.addHandler(handler)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(previous_level)


@contextmanager
def record_logs(pattern):
    """Yield a list that collects the messages that match `pattern`."""
    messages = []
    with handle_logs(pattern, messages.append):
        yield messages


def on_log(pattern, action, occurrence=1):
    """Return a context in which `action` is called at the given occurrence of a message that matches `pattern`."""
    counter = count(1)

    def count_message(_message):
        if next(counter) == occurrence:
            action()

    return handle_logs(pattern, count_message)


@contextmanager
def interrupt_at(pattern, occurrence=1):
    """Raise `InjectedFailure` at a log message, and assert that it ends the block."""

    def raise_failure():
        raise InjectedFailure(pattern)

    with on_log(pattern, raise_failure, occurrence), pytest.raises(InjectedFailure):
        yield
