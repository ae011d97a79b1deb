"""Parses JSON from files and requests. Deep nesting would overflow the stack of whatever walks the value."""

import json
from itertools import accumulate
from typing import Any

from wixlib.errors import InputError

MAX_DEPTH = 100

_DEPTH_CHANGES = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_OTHER_BYTES = bytes(set(range(256)) - set(b'[]{}"'))


def parse_json(content: bytes, **options: Any) -> Any:
    """Return `json.loads(content, **options)`, or raise InputError if it is nested beyond MAX_DEPTH."""
    check_json_depth(content)
    return json.loads(content, **options)


def check_json_depth(content: bytes) -> None:
    """Count the brackets outside strings, in linear time and without parsing."""
    if content.count(b"[") + content.count(b"{") <= MAX_DEPTH:
        return
    if not (encoding := json.detect_encoding(content)).startswith("utf-8"):
        content = content.decode(encoding, "replace").encode()
    symbols = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _OTHER_BYTES)
    brackets = b"".join(symbols.replace(b'""', b"").split(b'"')[::2])
    if max(accumulate(map(_DEPTH_CHANGES.__getitem__, brackets)), default=0) > MAX_DEPTH:
        raise InputError(f"The JSON is nested too deeply: the limit is {MAX_DEPTH} levels.")
