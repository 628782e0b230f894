"""Holding a batch of photos in the ledger while a task works on it."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from indexing.workbench import Workbench
from recsys_plugin.catalog import ledger
from recsys_plugin.catalog.leases import holding
from recsys_plugin.catalog.ledger import ClaimedPhoto, Failure, Stage
from recsys_plugin.errors import DatabaseUnavailableError, RecsysError


@dataclass
class Claim:
    stage: Stage
    lease: str
    photos: list[ClaimedPhoto]
    people_everywhere: bool
    failures: dict[str, Failure] = field(default_factory=dict)  # by photo id

    def still_ours(self, connection: Connection) -> set[str]:
        return ledger.still_held(connection, [photo.id for photo in self.photos], self.lease)

    def settle(self, connection: Connection) -> None:
        """Record the failures, and move every other photo on."""
        ours = self.still_ours(connection)
        failed = [(photo, self.failures[photo.id]) for photo in self.photos if photo.id in ours & self.failures.keys()]
        ledger.record_failures(connection, failed)
        ledger.record_done(connection, ours - self.failures.keys(), self.stage, self.people_everywhere)


@contextmanager
def claimed(bench: Workbench, photo_ids: Sequence[str], stage: Stage) -> Iterator[Claim]:
    """The photos that are still due. An unforeseen error leaves our lease on them, which counts as a crash."""
    lease = secrets.token_hex(16)
    with holding(bench.database, lease):
        with bench.database.write() as connection:
            claim = Claim(stage, lease, ledger.claim(connection, photo_ids, stage, lease), bench.people_everywhere)
        try:
            yield claim
        except KeyboardInterrupt, DatabaseUnavailableError:
            with suppress(DatabaseUnavailableError), bench.database.write() as connection:
                ledger.release(connection, photo_ids, lease)
            raise
        except RecsysError as error:  # such as a model that cannot be had: the job must say so, not hang
            claim.failures = dict.fromkeys(photo_ids, Failure(str(error), temporary=True))
            with bench.database.write() as connection:
                claim.settle(connection)
            raise
