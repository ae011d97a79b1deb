import io

import pandas as pd
import pytest

from wixlib.errors import InputError
from wixlib.tables import ReadOptions, load_table

CLEAN_CSV = """age,income,city,joined,churn
31,1200.5,Zürich,2023-05-21,yes
45,2300.25,São Paulo,2023-02-08,no
,980.0,Zürich,2024-01-13,no
52,4100.75,Besançon,2022-11-30,yes
28,,São Paulo,2023-07-04,no
39,3050.5,Besançon,2023-09-17,yes
"""


def load_content(content, reference=None, target_file=None, **options):
    content = content.encode() if isinstance(content, str) else content
    target_file = target_file and io.BytesIO(target_file.encode())
    return load_table(
        io.BytesIO(content), ReadOptions(**options), reference=reference, target_file=target_file
    )


def get_load_error(content, **options):
    with pytest.raises(InputError) as error_info:
        load_content(content, **options)
    return str(error_info.value)


def make_column_csv(cells, name="x"):
    return f"{name};other\n" + "".join(f"{cell};{row % 2 + 5}\n" for row, cell in enumerate(cells))


def load_column(cells, name="x", **options):
    """Return the kind and the values of a one-column file, with None for missing values."""
    table = load_content(make_column_csv(cells, name), **{"header": True, "separator": ";"} | options)
    return table.kinds[name], to_list(table.frame[name])


def to_list(series):
    return [None if pd.isna(value) else value for value in series]


def assert_tables_equal(table, other):
    pd.testing.assert_frame_equal(table.frame, other.frame, check_exact=True)
    assert table.kinds == other.kinds
