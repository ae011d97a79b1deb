"""The five datasets of the paper “High Dimensional Human Guided Machine Learning”, and its Table 2."""

from dataclasses import dataclass
from pathlib import Path

from wixlib.tables import Split, Table, load_table, split_table

TRAIN_ROWS = 2000


@dataclass(frozen=True)
class PaperSet:
    """`dims_used`, `data`, `models` and `features` are the D′, Data, N and Features of Table 2."""

    name: str
    patterns: tuple[str, ...]  # file name globs, as published or mirrored
    target: str
    heldout_row_count: int
    dims_used: int
    data: float
    models: int
    features: float
    ignore: tuple[str, ...] = ()
    test_pattern: str = ""

    def load_tables(self, directory: Path) -> tuple[Table, Table | None] | None:
        """Return the table and its test table, from the first matching file that has the target column."""
        for path in _find_files(directory, self.patterns):
            table = load_table(path)
            if self.target in table.kinds:
                test_paths = _find_files(path.parent, (self.test_pattern,)) if self.test_pattern else []
                return table, load_table(test_paths[0], reference=table) if test_paths else None
        return None

    def create_split(self, table: Table, test: Table | None, protocol: str, seed: int) -> Split:
        ignore = [name for name in self.ignore if name in table.kinds]
        return split_table(
            table, self.target, ignore=ignore, test=test, train_rows=TRAIN_ROWS, protocol=protocol, seed=seed
        )


def _find_files(directory: Path, patterns: tuple[str, ...]) -> list[Path]:
    paths = (
        path
        for pattern in patterns
        for prefix in ("", "*/")
        for path in sorted(directory.glob(prefix + pattern))
    )
    return [path for path in paths if path.is_file()]


PAPER_SETS = {
    "madelon": PaperSet(
        "Madelon",
        ("madelon?train.csv*",),
        "label",
        600,
        73,
        0.650,
        320,
        0.655,
        test_pattern="madelon?valid.csv*",
    ),
    "carvana": PaperSet(
        "Carvana", ("[Cc]arvana*.csv*", "training.csv*"), "IsBadBuy", 2230, 7, 0.521, 194, 0.481, ("RefId",)
    ),
    "homesite": PaperSet(
        "Homesite",
        ("[Hh]omesite*.csv*", "train.csv*"),
        "QuoteConversion_Flag",
        1806,
        43,
        0.795,
        194,
        0.723,
        ("QuoteNumber",),
    ),
    "melbourne": PaperSet(
        "Melbourne",
        ("unimelb_training.csv*",),
        "Grant.Status",
        2500,
        9,
        0.542,
        64,
        0.512,
        ("Grant.Application.ID",),
    ),
    "credit": PaperSet("Credit", ("cs-training.csv*",), "SeriousDlqin2yrs", 18052, 8, 0.762, 156, 0.717),
}
