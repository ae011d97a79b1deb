"""The Wixlib library: tables, drawn boxes, boosting, imputation and multi-label learning."""

# Lazy, so that commands that do not use pandas do not import it.
lazy from wixlib.tables import read_table

__all__ = ["read_table"]
