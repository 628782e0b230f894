"""Every setting, read from `RECSYS_*` variables or a `.env` file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from recsys_plugin.errors import InvalidInputError, describe_invalid

DEFAULT_ENCODER = "ViT-B-32-quickgelu/openai"
PRIVATE_NETWORKS = "127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,::1,fc00::/7"


class Settings(BaseSettings):
    """Built once at start and passed down."""

    model_config = SettingsConfigDict(
        env_prefix="RECSYS_", env_file=".env", env_ignore_empty=True, extra="ignore", frozen=True
    )

    home: Path = Field(Path("~/.recsys-plugin"), description="Folder for the SQLite database and the saved index.")
    admin_key: SecretStr | None = Field(
        None, description="The key that may do everything. When unset, the first `serve` makes one and shows it."
    )
    database_url: str | None = Field(None, repr=False, description="A `postgresql://` URL. Unset, SQLite is used.")
    broker_url: str | None = Field(
        None, repr=False, description="A `redis://` URL for Celery. Unset, tasks run in the command or under `serve`."
    )
    allow_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Private hosts that photos and feeds may be fetched from, comma-separated."
    )
    encoder: str = Field(
        DEFAULT_ENCODER,
        description="A new catalog's encoder: open_clip's `ARCHITECTURE/WEIGHTS`, `hf-hub:OWNER/NAME` or a folder.",
    )
    people_model: str = Field(
        "auto", description="`auto`, `mivolo`, `clip`, or a checkpoint, such as one from `train`."
    )
    people_crops: int | None = Field(
        None, ge=1, le=6, description="How many crops of a person are averaged. Unset, each people model has its own."
    )
    people_photos: Literal["needed", "all"] = Field(
        "needed", description="`all` runs the people model on every photo, not only where it can settle an audience."
    )
    weights_folder: Path | None = Field(
        None, description="A folder with MiVOLO's and the detector's weights, used in place of a download."
    )
    lexicon_folder: Path | None = Field(None, description="A folder of the shop's own audience words, as TOML files.")
    shopper_photos: bool = Field(False, description="Let shoppers' photos set their profiles.")
    shopper_days: float = Field(90, gt=0, le=3650, description="How long a profile is kept after its last change.")
    storefront_rate: int = Field(
        3000,
        ge=0,
        description="Requests a minute for a storefront key from one address, in each process. 0 is no limit.",
    )
    trusted_proxies: str = Field(
        PRIVATE_NETWORKS, description="Addresses and networks whose `X-Forwarded-For` is believed, comma-separated."
    )
    log_reads: bool = Field(False, description="Log every request, not only writes and failures.")
    device: str = Field("auto", description="Where models run: `auto` (CUDA where there is one), `cpu` or `cuda:N`.")

    @classmethod
    def load(cls) -> Self:
        """From the environment, with a clear error for a value that cannot be used."""
        try:
            return cls()
        except ValidationError as error:
            errors = [{**each, "loc": [f"RECSYS_{each['loc'][0]}".upper()]} for each in error.errors()]
            raise InvalidInputError(describe_invalid(errors)) from None

    @field_validator("home", "weights_folder", "lexicon_folder")
    @classmethod
    def _absolute(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().absolute()

    @field_validator("allow_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: str | tuple[str, ...]) -> tuple[str, ...]:
        names = hosts.split(",") if isinstance(hosts, str) else hosts
        return tuple(name.strip().lower() for name in names if name.strip())
