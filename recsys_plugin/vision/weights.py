"""The files that models are downloaded as, each pinned by revision and checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from recsys_plugin.errors import InvalidInputError, ModelUnavailableError

_PROBE_TIMEOUT_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Weights:
    """One file of a Hugging Face repository."""

    repo: str
    revision: str
    file: str
    sha256: str
    size_megabytes: int  # to announce a download; the checksum is what is checked
    licence: str

    def is_cached(self) -> bool:
        """Whether `fetch` would find the file on this machine."""
        return _cached(self) is not None

    def is_available(self) -> bool:
        """Whether the file is cached, or the hub offers it right now."""
        return self.is_cached() or _why_unreachable(self) is None


MIVOLO_V2 = Weights(
    repo="iitolstykh/mivolo_v2",
    revision="53393526c220e34cdd7b722b36d22b6f9e5f4241",
    file="model.safetensors",
    sha256="96efb47051c038ebeec74b73b4253c5fd000433e5afcab7deee0bd8f3fa7bf18",
    size_megabytes=115,
    licence="see the model card",
)
YOLO_PERSON_FACE = Weights(
    repo="iitolstykh/YOLO-Face-Person-Detector",
    revision="b3d071aedccd46a3b2d4b40609da6880a815f395",
    file="yolov8x_person_face.pt",
    sha256="2620f45609a65f909eb876bd7401308b5a8f3843ad5a03cb7416066a3e492989",
    size_megabytes=137,
    licence="AGPL-3.0",
)
DETR = Weights(
    repo="facebook/detr-resnet-50",
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    file="model.safetensors",
    sha256="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    size_megabytes=167,
    licence="Apache-2.0",
)


def fetch(weights: Weights, folder: Path | None = None) -> Path:
    """The checked file: from `folder` when one is given, else from the Hugging Face cache, else downloaded.

    Raises `ModelUnavailableError` when it cannot be downloaded, and `InvalidInputError` when the folder lacks it or
    its checksum is wrong.
    """
    path = folder / weights.file if folder else _cached(weights) or _download(weights)
    source = f"https://huggingface.co/{weights.repo}/blob/{weights.revision}/{weights.file}"
    if not path.is_file():
        raise InvalidInputError(f"There is no {path}. Download it from {source}.")
    if sha256_of(path) != weights.sha256:
        raise InvalidInputError(
            f"{path} has the wrong checksum: it is damaged, or not the published file. "
            + (f"Replace it with {source}." if folder else f"Delete {path.resolve()} to download it again.")
        )
    return path


def sha256_of(path: Path) -> str:
    """A file's checksum, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error


def _cached(weights: Weights) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(weights.repo, weights.file, revision=weights.revision)
    return Path(path) if isinstance(path, str) else None


def _why_unreachable(weights: Weights) -> str | None:
    """Asks once and briefly, since a download retries for minutes when the machine is offline."""
    import httpx2
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        url = hf_hub_url(weights.repo, weights.file, revision=weights.revision)
        get_hf_file_metadata(url, timeout=_PROBE_TIMEOUT_SECONDS)
    except (OSError, httpx2.HTTPError) as error:
        response = getattr(error, "response", None)
        return "no connection" if response is None else f"HTTP {response.status_code}"
    return None


def _download(weights: Weights) -> Path:
    import httpx2
    from huggingface_hub import hf_hub_download

    cause = _why_unreachable(weights)
    if cause is None:
        try:
            return Path(hf_hub_download(weights.repo, weights.file, revision=weights.revision))
        except (OSError, httpx2.HTTPError) as error:
            cause = str(error)
    raise ModelUnavailableError(f"Cannot download {weights.repo} from huggingface.co ({cause}).")
