"""Questions and answers through Redis.

A Celery message never expires by itself, so it holds only a random name. The question and the answer wait under that
name, encrypted, in keys that expire, and each is deleted as it is read.
"""

import logging
import math
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter

from indexing.queues.broker import Broker
from indexing.queues.tasks import INTERACTIVE, KEY_PREFIX, READ_SEALED_QUERY, Call
from indexing.shoppers.interactive import POLL_SECONDS, READ_SECONDS, SLOW_SECONDS, Ticket, Warmth
from indexing.shoppers.sealing import Seal, current_seal, seal_of
from indexing.workbench import Workbench
from recsys_plugin import errors
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.heads import live_head
from recsys_plugin.errors import RecsysError, UnavailableError
from recsys_plugin.recommender.queries import Answer, LocalReader, Question

log = logging.getLogger(__name__)

_LOADING_KEY = f"{KEY_PREFIX}loading"
_LOADING_SECONDS = 6  # how long that key outlives a worker that dies
_MOST_QUEUED = 1000
_QUESTION, _ANSWER = TypeAdapter(Question), TypeAdapter(Answer)


def _key(part: str, name: str) -> str:
    return f"{KEY_PREFIX}{part}:{name}"


@dataclass(frozen=True)
class _Exchange:
    """The two keys of one question."""

    broker: Broker
    seal: Seal
    name: str

    def ask(self, question: Question, seconds: float) -> None:
        described = _QUESTION.dump_json(replace(question, photo=question.photo and b""))
        key = _key("question", self.name)
        with self.broker.reachable():
            sealed = self.seal.close(described + b"\n" + (question.photo or b""), key)
            self.broker.redis.set(key, sealed, ex=math.ceil(seconds))

    def take(self) -> Question | None:
        """None if its caller has given up."""
        key = _key("question", self.name)
        with self.broker.reachable(), self.broker.redis.pipeline() as together:
            together.get(key)
            together.delete(key)
            sealed, _ = together.execute()
        if sealed is None:
            return None
        described, _, photo = self.seal.open(sealed, key).partition(b"\n")
        question = _QUESTION.validate_json(described)
        return question if question.photo is None else replace(question, photo=photo)

    def withdraw(self) -> bool:
        with self.broker.reachable():
            return bool(self.broker.redis.delete(_key("question", self.name)))

    def reply(self, outcome: Answer | RecsysError) -> None:
        reply = {"answer": outcome} if isinstance(outcome, Answer) else {type(outcome).__name__: str(outcome)}
        key = _key("answer", self.name)
        with self.broker.reachable(), self.broker.redis.pipeline() as together:
            together.rpush(key, self.seal.close(orjson.dumps(reply), key))
            together.expire(key, int(READ_SECONDS))
            together.execute()

    def answer(self) -> Answer | None:
        key = _key("answer", self.name)
        with self.broker.reachable():
            popped: Any = self.broker.redis.blpop([key], POLL_SECONDS)
        if popped is None:
            return None
        ((kind, content),) = orjson.loads(self.seal.open(popped[1], key)).items()
        if kind != "answer":
            raise getattr(errors, kind, UnavailableError)(content)
        return _ANSWER.validate_python(content)


class SealedLine:
    """With a broker: whichever worker of the interactive queue is free."""

    def __init__(self, broker: Broker, database: Database) -> None:
        self._broker, self._database = broker, database

    def send(self, question: Question, wait_seconds: float) -> Ticket:
        if self._broker.depth(INTERACTIVE) >= _MOST_QUEUED:
            raise UnavailableError("Nothing is taking work from the interactive queue. Run `recsys-plugin worker`.")
        exchange = _Exchange(self._broker, current_seal(self._database), secrets.token_hex(16))
        longest_wait = wait_seconds + READ_SEALED_QUERY.time_limit_seconds
        exchange.ask(question, longest_wait)
        self._broker.send(Call(READ_SEALED_QUERY, (exchange.name, exchange.seal.period)))
        return exchange

    def is_loading(self) -> bool:
        with self._broker.reachable():
            return bool(self._broker.redis.exists(_LOADING_KEY))

    def close(self) -> None:
        self._broker.close()


class _Desk:
    """A worker process's end of the line."""

    def __init__(self, bench: Workbench) -> None:
        self.broker = Broker(bench.settings.broker_url or "")
        self._bench, self._reader, self._warmth = bench, LocalReader(bench.models), Warmth()
        self._models_in_use = threading.Lock()

    def read(self, question: Question) -> Answer | RecsysError:
        try:
            with self._models_in_use, self._loading(SLOW_SECONDS if self._warmth.may_load(question) else None):
                answer = self._reader.read(question)
        except RecsysError as error:
            return error
        except Exception:
            log.exception("A search could not be read.")
            return UnavailableError("The search could not be read; the worker's log has the cause.")
        self._warmth.note(answer)
        return answer

    def warm_up(self) -> None:
        try:
            with self._models_in_use, self._loading(0):
                with self._bench.database.read() as connection:
                    live = live_head(connection)
                if live:
                    self._reader.warm_up(live.encoder)
        except RecsysError as error:
            log.warning("The models will be loaded by the first search instead: %s", error)

    @contextmanager
    def _loading(self, after_seconds: float | None) -> Iterator[None]:
        """From that long into the block to its end, tell waiting callers to be patient."""
        finished = threading.Event()

        def announce(pause_seconds: float) -> None:
            while not finished.wait(pause_seconds):
                with suppress(UnavailableError), self.broker.reachable():
                    self.broker.redis.set(_LOADING_KEY, 1, ex=_LOADING_SECONDS)
                pause_seconds = 1

        if after_seconds is not None:
            threading.Thread(target=announce, args=(after_seconds,), name="loading", daemon=True).start()
        try:
            yield
        finally:
            finished.set()


_desk = cache(_Desk)


def read_sealed_query(bench: Workbench, name: str, period: int) -> None:
    """The task, when its question comes through Redis."""
    desk = _desk(bench)
    with desk.broker.reachable():
        if not desk.broker.redis.exists(_key("question", name)):
            return  # its caller has given up, perhaps so long ago that the seal is gone
    exchange = _Exchange(desk.broker, seal_of(bench.database, period), name)
    if question := exchange.take():
        exchange.reply(desk.read(question))


def warm_up_soon(bench: Workbench) -> None:
    """Load the live models in a thread, since Celery allows a new process only a few seconds to start."""
    threading.Thread(target=_desk(bench).warm_up, name="warm-up", daemon=True).start()
