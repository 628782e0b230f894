"""The errors that a user can act on. Each message says what is wrong and how to fix it."""

import errno
from collections.abc import Iterable, Mapping
from typing import Any


class RecsysError(Exception):
    """Base of every error that this project raises on purpose."""


class InvalidInputError(RecsysError):
    """A request, option or setting that cannot be used as given."""


class NotFoundError(RecsysError):
    """No product, job or other record has that id."""


class ForbiddenError(RecsysError):
    """The caller's key, or the shop's settings, do not allow this."""


class ConflictError(RecsysError):
    """The change is refused because of what is already stored."""


class TooLargeError(InvalidInputError):
    """Input past one of the stated limits."""


class FeedError(InvalidInputError):
    """A feed that cannot be read as a whole."""


class PhotoError(InvalidInputError):
    """A photo that cannot be had or decoded. Trying again will not help."""


class UnavailableError(RecsysError):
    """Something that we depend on is down or busy. Trying again later may help."""


class ModelUnavailableError(UnavailableError):
    """A model's weights or its package cannot be had."""


class DatabaseUnavailableError(UnavailableError):
    """The database cannot be reached, or its disk is full."""


def as_full_disk(error: OSError) -> UnavailableError:
    """Raises `error` again if it has another cause."""
    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise error
    return UnavailableError(f"A disk is full: {error.strerror}. Make room in RECSYS_HOME and TMPDIR, and try again.")


def describe_invalid(errors: Iterable[Mapping[str, Any]], limit: int = 5) -> str:
    """Pydantic's errors as one line that names each place. The values stay out, as they may be secret or huge."""
    described = []
    for error in list(errors)[:limit]:
        place = ".".join(str(part)[:60] for part in error["loc"])
        message = "unknown name" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        described.append(f"{place}: {message}" if place else message)
    return "; ".join(described)
