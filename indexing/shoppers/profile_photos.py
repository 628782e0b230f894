"""Profile photos: each is a job that asks the `interactive` queue who is in it, and keeps only band and gender."""

import logging
import threading
import time
from contextlib import ExitStack, suppress

from indexing.workbench import Workbench
from recsys_plugin.catalog import jobs, leases
from recsys_plugin.catalog.heads import live_head
from recsys_plugin.domain import Person
from recsys_plugin.errors import ForbiddenError, PhotoError, RecsysError, UnavailableError
from recsys_plugin.recommender.queries import QueryReader, Question
from recsys_plugin.shoppers.store import Profiles

log = logging.getLogger(__name__)

PROFILE_WAIT_SECONDS = 60.0  # for a free worker; nobody is waiting on the line
_MOST_WAITING = 16
_READ_AT_ONCE = 2  # so that a burst of uploads does not crowd out searches
_GRACE_SECONDS = 5.0


class ShopperPhotos:
    """A photo waits in this process's memory alone. If the process dies, the job's lease ends and the job fails."""

    def __init__(self, bench: Workbench, profiles: Profiles, reader: QueryReader) -> None:
        self._bench, self._profiles, self._reader = bench, profiles, reader
        self._room = threading.Semaphore(_MOST_WAITING)
        self._turns = threading.Semaphore(_READ_AT_ONCE)
        self._threads: set[threading.Thread] = set()

    def check_allowed(self) -> None:
        if not self._bench.settings.shopper_photos:
            raise ForbiddenError(
                "Profiles from photos are off. Once you have shoppers' consent, set RECSYS_SHOPPER_PHOTOS=true."
            )

    def submit(self, shopper_id: str, photo: bytes) -> str:
        """Start a job, and give its id."""
        self.check_allowed()
        if not self._room.acquire(blocking=False):
            raise UnavailableError("Too many profile photos are waiting. Try again in a moment.")
        job_id, database = jobs.new_job_id(), self._bench.database
        with ExitStack() as held:
            held.callback(self._room.release)
            held.enter_context(leases.holding(database, job_id))
            with database.write() as connection:
                jobs.create_job(connection, job_id, jobs.SHOPPER_PHOTO)
                self._profiles.expect_photo(connection, job_id, shopper_id)
            thread = threading.Thread(target=self._run, args=(job_id, photo, held.pop_all()), daemon=True)
        self._threads.add(thread)
        thread.start()
        return job_id

    def finish(self) -> None:
        """Give the running jobs a moment to end."""
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads.copy():
            with suppress(RuntimeError):  # not started yet
                thread.join(max(0, deadline - time.monotonic()))

    def _run(self, job_id: str, photo: bytes, held: ExitStack) -> None:
        person, error = None, None
        with held:
            held.callback(self._threads.discard, threading.current_thread())
            try:
                person = self._main_person(photo)
            except RecsysError as failure:
                error = str(failure)
            try:
                self._bench.database.patiently(lambda: self._store(job_id, person, error))
            except UnavailableError as failure:
                log.error("A profile photo's job could not be ended: %s", failure)

    def _main_person(self, photo: bytes) -> Person:
        """Only the main one: the parent who holds a child must not open the child's profile to adult clothing."""
        if not self._turns.acquire(timeout=PROFILE_WAIT_SECONDS):
            raise UnavailableError("No worker of the interactive queue was free in time. Upload the photo again.")
        try:
            with self._bench.database.read() as connection:
                live = live_head(connection)
            people = self._reader.read(Question(live.encoder if live else None, photo=photo)).people
        finally:
            self._turns.release()
        if not people:
            raise PhotoError("Nobody was found in the photo. Upload one that shows a face or a whole body.")
        return people[0]

    def _store(self, job_id: str, person: Person | None, error: str | None) -> None:
        with self._bench.database.write() as connection:
            cancelled = jobs.get_job(connection, job_id).is_finished
            wanted = self._profiles.settle_photo(connection, job_id, None if cancelled else person)
            if not cancelled:
                jobs.end_job(
                    connection, job_id, error if wanted else "The profile was erased, so the photo was dropped."
                )
