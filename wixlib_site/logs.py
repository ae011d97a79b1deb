"""Formats logs as JSON lines, with text from clients and recruiting platforms redacted.

Tokens and platform IDs match no reliable pattern, so this is an allowlist: message templates, numbers, route
patterns and stack frames are kept. String arguments, paths and most exception messages are dropped.
"""

import json
import logging
import re
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

REDACTED = "…"
# Some libraries interpolate before logging. This matches URLs, quoted strings and words with digits.
UNTRUSTED_TEXT_PATTERN = re.compile(r"""\S*[/?]\S+|'[^']*'|"[^"]*"|(?=[\w.:-]*\d)[\w.:-]{8,}""")
ALLOWED_EXTRAS = ("task", "milliseconds")


class JsonFormatter(logging.Formatter):
    def __init__(self, show_private_text: bool = False) -> None:
        super().__init__()
        self.show_private_text = show_private_text

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage() if self.show_private_text else redact_message(record),
            **{name: vars(record)[name] for name in ALLOWED_EXTRAS if name in vars(record)},
        }
        if hasattr(request := vars(record).get("request"), "resolver_match"):
            entry |= describe_request(request) | {"status": vars(record).get("status_code")}
        if record.exc_info and (error := record.exc_info[1]):
            entry["errors"] = [self.describe_error(cause) for cause in get_exception_chain(error)]
        return json.dumps(entry, default=str)

    def describe_error(self, error: BaseException) -> dict[str, Any]:
        return {
            "type": f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."),
            "text": str(error) if self.show_private_text else redact_error_text(error),
            "frames": [
                f"{frame.f_globals.get('__name__')}:{line_number} {frame.f_code.co_name}"
                for frame, line_number in traceback.walk_tb(error.__traceback__)
            ],
        }


def redact_message(record: logging.LogRecord) -> str:
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    if not record.args:
        return UNTRUSTED_TEXT_PATTERN.sub(REDACTED, record.msg)
    try:
        if isinstance(record.args, Mapping):  # Celery logs this way, and "name" is the task name
            arguments = {
                key: value if key == "name" else redact_argument(value) for key, value in record.args.items()
            }
            return record.msg % arguments
        return record.msg % tuple(map(redact_argument, record.args))
    except TypeError, ValueError, KeyError:  # logging's error handler would print the raw arguments
        return record.msg


def redact_argument(argument: object) -> object:
    if isinstance(argument, BaseException):
        return type(argument).__name__
    return argument if isinstance(argument, int | float) else REDACTED


def describe_request(request: Any) -> dict[str, Any]:
    match = request.resolver_match
    return {"method": request.method[:7], "route": f"/{match.route}" if match else None}


def get_exception_chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def redact_error_text(error: BaseException) -> str:
    if isinstance(error, OSError):
        return error.strerror or REDACTED
    if isinstance(error, NameError | ImportError) or type(error).__name__ == "OperationalError":
        return str(error).partition("\n")[0]  # PostgreSQL quotes rows only in later lines
    return REDACTED
