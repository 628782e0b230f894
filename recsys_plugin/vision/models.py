"""The models that one process uses, each made once."""

from recsys_plugin.errors import ConflictError
from recsys_plugin.settings import Settings
from recsys_plugin.vision.encoder import ClipEncoder, Encoder
from recsys_plugin.vision.people import PeopleModel, load_people_model


class Models:
    """Pass an `encoder` or `people` model to use it in place of what the settings name."""

    def __init__(self, settings: Settings, encoder: Encoder | None = None, people: PeopleModel | None = None) -> None:
        self._settings = settings
        self._encoders = {settings.encoder: encoder} if encoder else {}
        self._given_people = people
        self._people: dict[tuple[str, bool], PeopleModel] = {}

    def encoder(self, name: str | None = None) -> Encoder:
        """By name, or the one that the settings name."""
        name = name or self._settings.encoder
        if name not in self._encoders:
            self._encoders[name] = ClipEncoder(name, self._settings.device)
        return self._encoders[name]

    def matching_encoder(self, name: str, identity: str) -> Encoder:
        """The encoder that a catalog's vectors came from. The settings may say where this machine keeps it."""
        for candidate in (None, name):
            if (encoder := self.encoder(candidate)).id == identity:
                return encoder
        raise ConflictError(
            f"The catalog was embedded with {identity}, but {name} is now {encoder.id}. "
            "Put the old weights back, or run `recsys-plugin reindex`."
        )

    def people(self, encoder: Encoder, *, for_catalog: bool = False) -> PeopleModel:
        """The catalog's detector looks at fewer pixels."""
        if (key := (encoder.id, for_catalog)) not in self._people:
            self._people[key] = self._given_people or load_people_model(
                self._settings, encoder, for_catalog=for_catalog
            )
        return self._people[key]
