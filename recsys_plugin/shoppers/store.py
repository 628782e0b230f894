"""Profiles in the database. A shopper's id is stored only as its digest."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, replace

from sqlalchemy import Connection, delete, exists, insert, select

from recsys_plugin.catalog.database import Database, put_rows
from recsys_plugin.catalog.tables import shopper_uploads, shoppers
from recsys_plugin.domain import AgeBand, Gender, Person
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.settings import Settings
from recsys_plugin.shoppers.profile import MAX_PEOPLE, InferredPerson, Profile, StatedPerson

MAX_ID_CHARACTERS = 255
_UPLOAD_SECONDS = 900  # far longer than a photo can wait
_CHECKPOINT_MILLISECONDS = 1000


class Profiles:
    """Reads and changes profiles, each call in a transaction of its own."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._keep_seconds = settings.shopper_days * 86400

    def get(self, shopper_id: str) -> Profile | None:
        """None for a shopper who is unknown, erased or expired."""
        with self._database.read() as connection:
            return _read(connection, _digest(shopper_id))

    def state(self, shopper_id: str, people: Sequence[StatedPerson]) -> Profile:
        """Replace what the shopper has stated. What photos have shown stays."""
        stated = tuple(dict.fromkeys(person for person in people if person.age_band or person.gender))
        if len(stated) > MAX_PEOPLE:
            raise InvalidInputError(f"A profile holds up to {MAX_PEOPLE} people, not {len(stated)}.")
        digest = _digest(shopper_id)
        with self._database.write() as connection:
            return self._save(connection, digest, replace(_read(connection, digest) or Profile(), stated=stated))

    def erase(self, shopper_id: str) -> None:
        """Delete the profile, and disown its photos that still wait. An unknown shopper is no error."""
        digest = _digest(shopper_id)
        with self._database.write() as connection:
            _zero_what_is_deleted(connection)
            connection.execute(delete(shoppers).where(shoppers.c.digest == digest))
            connection.execute(delete(shopper_uploads).where(shopper_uploads.c.shopper_digest == digest))
        self._empty_the_log()

    def delete_expired(self) -> None:
        now = time.time()
        with self._database.read() as connection:
            due = [
                t
                for t in (shoppers, shopper_uploads)
                if connection.scalar(select(exists().where(t.c.expires_at <= now)))
            ]
        if due:
            with self._database.write() as connection:
                _zero_what_is_deleted(connection)
                for table in due:
                    connection.execute(delete(table).where(table.c.expires_at <= now))
            self._empty_the_log()

    def expect_photo(self, connection: Connection, job_id: str, shopper_id: str) -> None:
        """Note whose photo a job is reading. This is the job's only tie to the shopper."""
        _zero_what_is_deleted(connection)
        row = {"job_id": job_id, "shopper_digest": _digest(shopper_id), "expires_at": time.time() + _UPLOAD_SECONDS}
        connection.execute(insert(shopper_uploads).values(row))

    def settle_photo(self, connection: Connection, job_id: str, person: Person | None) -> bool:
        """Add the person that a job has read. False, with nothing stored, if the profile was erased meanwhile."""
        _zero_what_is_deleted(connection)
        digest = connection.scalar(
            delete(shopper_uploads)
            .where(shopper_uploads.c.job_id == job_id)
            .returning(shopper_uploads.c.shopper_digest)
        )
        if digest and person:
            self._save(connection, digest, (_read(connection, digest) or Profile()).with_sighting(person))
        return digest is not None

    def _save(self, connection: Connection, digest: str, profile: Profile) -> Profile:
        _zero_what_is_deleted(connection)
        stored = {"stated": [*map(asdict, profile.stated)], "inferred": [*map(asdict, profile.inferred)]}
        expires_at = time.time() + self._keep_seconds
        put_rows(connection, shoppers, [{"digest": digest, "profile": stored, "expires_at": expires_at}])
        return replace(profile, expires_at=expires_at)

    def _empty_the_log(self) -> None:
        """SQLite's write-ahead log holds old pages until it is reused. Behind a long reader, this gives up."""
        with self._database.read() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("COMMIT")  # a checkpoint cannot run inside a transaction
                patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
                try:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                finally:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience}")


def _digest(shopper_id: str) -> str:
    if not 0 < len(shopper_id) <= MAX_ID_CHARACTERS:
        raise InvalidInputError(f"A shopper's id has 1 to {MAX_ID_CHARACTERS} characters.")
    return hashlib.sha256(f"recsys-plugin shopper {shopper_id}".encode(errors="surrogatepass")).hexdigest()


def _read(connection: Connection, digest: str) -> Profile | None:
    live = (shoppers.c.digest == digest) & (shoppers.c.expires_at > time.time())
    row = connection.execute(select(shoppers.c.profile, shoppers.c.expires_at).where(live)).first()
    if row is None:
        return None
    stated = (
        StatedPerson(each["age_band"] and AgeBand(each["age_band"]), each["gender"] and Gender(each["gender"]))
        for each in row.profile["stated"]
    )
    inferred = (
        InferredPerson(tuple(each["age_bands"]), each["leaning"], each["photos"]) for each in row.profile["inferred"]
    )
    return Profile(tuple(stated), tuple(inferred), row.expires_at)


def _zero_what_is_deleted(connection: Connection) -> None:
    """Most builds of SQLite leave a deleted or moved row readable in the file."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA secure_delete = ON").all()
