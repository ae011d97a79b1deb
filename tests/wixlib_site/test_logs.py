import json
import logging

import pytest

from wixlib_site.logs import JsonFormatter

PLATFORM_ID = "lettersonlyworker"
TOKEN = "3f9a1c07b2.Zk-x9_Qw"


def format_record(message, *arguments, error=None, show_private_text=False):
    exc_info = error and (type(error), error, error.__traceback__)
    record = logging.makeLogRecord({"msg": message, "args": arguments, "exc_info": exc_info, "name": "crowd"})
    text = JsonFormatter(show_private_text).format(record)
    assert "\n" not in text
    return json.loads(text)


@pytest.mark.parametrize(
    ("message", "arguments", "expected"),
    [
        ("Job %d finished in %.1f s", (7, 1.25), "Job 7 finished in 1.2 s"),
        ("Not Found: %s", (f"/draw/{TOKEN}",), "Not Found: …"),
        ("Refused %r", ({"worker": PLATFORM_ID},), "Refused '…'"),
        ("The broker failed: %s", (OSError(PLATFORM_ID),), "The broker failed: OSError"),
        (f"GET /s/key/?pid={PLATFORM_ID} failed", (), "GET … failed"),
        (f"No worker '{PLATFORM_ID}' with {TOKEN}", (), "No worker … with …"),
        (ValueError(PLATFORM_ID), (), "ValueError"),
        ("Took %d s", (PLATFORM_ID,), "Took %d s"),
        ("Paid %.2f", (None,), "Paid %.2f"),
    ],
)
def test_formatter_redacts_untrusted_text(message, arguments, expected):
    assert format_record(message, *arguments)["message"] == expected


def test_formatter_keeps_exception_chain_and_shows_text_only_for_debugging():
    with pytest.raises(RuntimeError) as raised:
        raise RuntimeError(PLATFORM_ID) from KeyError(TOKEN)

    outer, cause = format_record("Failed", error=raised.value)["errors"]
    assert [(entry["type"], entry["text"]) for entry in (outer, cause)] == [
        ("RuntimeError", "…"),
        ("KeyError", "…"),
    ]
    assert "test_logs" in outer["frames"][0]
    assert (
        format_record("Failed", error=raised.value, show_private_text=True)["errors"][0]["text"]
        == PLATFORM_ID
    )
