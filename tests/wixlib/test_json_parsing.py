import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wixlib.errors import InputError
from wixlib.json_parsing import parse_json


@given(text=st.text('[]{}"\\a∛嬢'), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32-be"]))
def test_parse_json_allows_exactly_100_levels_whatever_the_strings_hold(text, encoding):
    value = text
    for _ in range(50):
        value = [text, {text: value}]
    assert parse_json(json.dumps(value, ensure_ascii=False).encode(encoding)) == value
    with pytest.raises(InputError, match="100 levels"):
        parse_json(json.dumps([value], ensure_ascii=False).encode(encoding))
