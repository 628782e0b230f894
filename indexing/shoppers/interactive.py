"""Asking the `interactive` queue to read a photo or words, and waiting for the answer. See also `sealed_line`."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Protocol

from indexing.queues.children import Child
from indexing.queues.tasks import INTERACTIVE, READ_QUERY, Call
from indexing.workbench import Workbench
from recsys_plugin.errors import UnavailableError
from recsys_plugin.recommender.queries import Answer, LocalReader, Question
from recsys_plugin.settings import Settings

SEARCH_WAIT_SECONDS = 8.0  # for a free worker
POLL_SECONDS = 0.25
READ_SECONDS = 30.0  # for a worker whose models are loaded
SLOW_SECONDS = 2.0  # a read that takes longer, before every model has run, is taken to be loading one


class Ticket(Protocol):
    """One question on its way."""

    def answer(self) -> Answer | None:
        """Waits for up to POLL_SECONDS. Raises what the reading raised."""

    def withdraw(self) -> bool:
        """False if a worker has already taken the question."""


class Line(Protocol):
    """The way to whatever reads questions."""

    def send(self, question: Question, wait_seconds: float) -> Ticket: ...

    def is_loading(self) -> bool: ...

    def close(self) -> None: ...


class QueuedReader:
    """Gives up when no worker is free within `wait_seconds`. The time in which one loads its models does not count."""

    def __init__(self, line: Line, wait_seconds: float) -> None:
        self._line, self._wait_seconds = line, wait_seconds

    def read(self, question: Question) -> Answer:
        waiting_since = sent_at = time.monotonic()
        ticket = self._line.send(question, self._wait_seconds)
        while (answer := ticket.answer()) is None:
            now = time.monotonic()
            if now - sent_at < READ_QUERY.time_limit_seconds and self._line.is_loading():
                waiting_since = now
            overdue = now - waiting_since - self._wait_seconds
            if overdue > 0 and ticket.withdraw():
                raise UnavailableError("No worker of the interactive queue was free in time. Try again in a moment.")
            if overdue > READ_SECONDS:
                raise UnavailableError("The worker that took this did not answer. Try again in a moment.")
        return answer


class Warmth:
    """Which models a process has run. The detector loads only for the first photo that may show someone."""

    def __init__(self) -> None:
        self._read_words = self._found_someone = False

    def may_load(self, question: Question) -> bool:
        return not (self._found_someone or (self._read_words and question.photo is None))

    def note(self, answer: Answer) -> None:
        self._read_words = True
        self._found_someone |= any(person.box for person in answer.people)


def read_query(bench: Workbench, question: Question) -> Answer:
    """The task, when its question comes by pipe."""
    return LocalReader(bench.models).read(question)


class PipeLine:
    """With no broker: a child process, started by the first question, that takes them in their order."""

    def __init__(self, settings: Settings) -> None:
        self._child = Child(settings, INTERACTIVE)
        self._turns = ThreadPoolExecutor(1, INTERACTIVE)
        self._warmth = Warmth()
        self._cold_since = math.inf

    def send(self, question: Question, wait_seconds: float) -> Ticket:
        try:
            return _Turn(self._turns.submit(self._ask, question))
        except RuntimeError:
            raise UnavailableError("The server is stopping.") from None

    def is_loading(self) -> bool:
        return time.monotonic() - self._cold_since > SLOW_SECONDS

    def close(self) -> None:
        self._child.close()
        self._turns.shutdown()

    def _ask(self, question: Question) -> Answer:
        if not self._child.is_running:
            self._warmth = Warmth()
        task = READ_QUERY
        if self._warmth.may_load(question):
            self._cold_since = time.monotonic()
        else:
            task = replace(task, time_limit_seconds=READ_SECONDS)
        try:
            answer: Answer = self._child.call(Call(task, (question,)))
        finally:
            self._cold_since = math.inf
        self._warmth.note(answer)
        return answer


class _Turn:
    def __init__(self, future: Future[Answer]) -> None:
        self._future = future

    def answer(self) -> Answer | None:
        return self._future.result() if wait([self._future], POLL_SECONDS).done else None

    def withdraw(self) -> bool:
        return self._future.cancel()
