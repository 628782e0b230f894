"""Logs of the long-running commands, on standard error: a JSON object a line, or plain text in a terminal."""

import logging
import logging.config
import re
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_URL = re.compile(r"\b([a-z][a-z0-9+]{1,30}://)(?:[^\s/]*@)?([^\s/?#'\"]*)[^\s'\"]*", re.IGNORECASE)
_KEY = re.compile(r"\brp_[a-z]+_[\w-]+")


def without_secrets(text: str) -> str:
    """Only a URL's host stays, since a feed's token may be in its user, its path or its query."""
    return _KEY.sub("(a key)", _URL.sub(r"\1\2", text))


def trace_without_values(error: BaseException) -> str:
    """Where it was raised and its kind. Its message could quote what a shopper sent."""
    earlier = error.__cause__ or error.__context__
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{trace_without_values(earlier) if earlier else ''}{frames}{type(error).__qualname__}\n"


class Formatter(logging.Formatter):
    """A record may bring more fields, as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        given = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "trace": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        fields = {
            name: without_secrets(value.encode(errors="replace").decode()) if isinstance(value, str) else value
            for name, value in given.items()
            if value
        }
        if not sys.stderr.isatty():
            return orjson.dumps({**fields, "process": record.process}, default=str).decode()
        line = "{time} {level} {logger}: {message}".format_map(dict.fromkeys(given, "") | fields)
        more = "".join(f" {name}={fields[name]}" for name in list(given)[4:] if name in fields and name != "trace")
        return f"{line}{more}\n{fields.get('trace', '')}".rstrip()


_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"ours": {"()": f"{__name__}.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {name: {"level": "INFO"} for name in ("api", "indexing", "recsys_plugin")},
}


def set_up_logs() -> None:
    logging.config.dictConfig(_LOGGING)
    logging.captureWarnings(True)
