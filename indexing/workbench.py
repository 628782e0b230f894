"""What one process needs in order to index: the database, the models and the network."""

from functools import cached_property, partial
from typing import Self

from indexing.fetching.fetcher import Fetcher
from recsys_plugin.audience.head import Head
from recsys_plugin.audience.lexicon import Lexicon, load_lexicon
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.audience.stated import read_stated
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.heads import live_head, publish_head, register_encoder
from recsys_plugin.catalog.ledger import Priority
from recsys_plugin.catalog.upserts import Writer
from recsys_plugin.search.block import Reader
from recsys_plugin.settings import Settings
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.models import Models


class Workbench:
    """Make one in each process, after any fork."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.models = models or Models(settings)
        self.database = Database(settings)
        self._reader: Reader | None = None

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings.allow_hosts)

    @cached_property
    def lexicon(self) -> Lexicon:
        return load_lexicon(self.settings.lexicon_folder)

    @property
    def people_everywhere(self) -> bool:
        return self.settings.people_photos == "all"

    def writer(self, source: str, revision: int, priority: Priority) -> Writer:
        read = partial(read_stated, lexicon=self.lexicon)
        return Writer(source, revision, read, self.lexicon.digest, priority, self.people_everywhere)

    def reader(self) -> Reader:
        """The live head. A new catalog gets its first here, from the settings' encoder and the prompts alone."""
        with self.database.read() as connection:
            live = live_head(connection)
            if live and not (self._reader and self._reader.head_id == live.id):
                self._reader = Reader.load(connection)
        if live and self._reader:
            return self._reader
        encoder = self.models.encoder()
        head = Head.zero_shot(PromptVectors.embed(encoder))
        with self.database.write() as connection:
            if live_head(connection) is None:
                stored = register_encoder(connection, self.settings.encoder, encoder.id)
                publish_head(connection, stored.id, head.prompts.digest, head.to_bytes())
        return self.reader()

    def encoder(self, reader: Reader) -> Encoder:
        return self.models.matching_encoder(reader.encoder.name, reader.encoder.identity)

    def close(self) -> None:
        if "fetcher" in vars(self):
            self.fetcher.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
