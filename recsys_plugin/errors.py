"""The errors that a user can act on. Each message says what is wrong and how to fix it."""


class RecsysError(Exception):
    """Base of every error that this project raises on purpose."""


class InvalidInputError(RecsysError):
    """A request, option or setting that cannot be used as given."""


class NotFoundError(RecsysError):
    """No product, job or other record has that id."""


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
