"""The real two-class tables, split as `wixlib compare` splits them."""

from functools import cache

from benchmarks.measure import DATA_DIRECTORY
from wixlib.boxes import DEFAULT_PROTOCOL
from wixlib.tables import Split, Table, load_table, split_table

# The file, its target, and its separate test file if it has one.
DATASETS = {
    "Madelon": ("madelon-train.csv.gz", "label", "madelon-valid.csv.gz"),
    "Credit": ("cs-training.csv.zip", "SeriousDlqin2yrs", ""),
    "Melbourne": ("unimelb_training.csv", "Grant.Status", ""),
    "phoneme": ("phoneme.csv", "last", ""),
    "Adult": ("adult-train.csv", "last", "adult-test.csv"),
    "Telco": ("Telco-Customer-Churn.csv", "Churn", ""),
    "Card default": ("default of credit card clients.xlsx", "default payment next month", ""),
    "Bank": ("bank-additional.csv", "y", ""),
    "German credit": ("credit-g.arff", "class", ""),
}


@cache
def load_tables(name: str) -> tuple[Table, Table | None]:
    file, _, test = DATASETS[name]
    table = load_table(DATA_DIRECTORY / "binary" / file)
    return table, load_table(DATA_DIRECTORY / "binary" / test, reference=table) if test else None


def load_split(name: str, seed: int = 0, protocol: str = DEFAULT_PROTOCOL) -> Split:
    table, test = load_tables(name)
    return split_table(table, DATASETS[name][1], test=test, protocol=protocol, seed=seed)
