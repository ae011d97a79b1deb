"""Imputation of missing values from the other columns of their row."""

from wixlib.impute.methods import METHODS, make_imputer

# Lazy, so that a web process can list METHODS without importing scikit-learn or Numba.
lazy from wixlib.impute.curve import CurveImputer
lazy from wixlib.impute.experiment import ImputationPlan
lazy from wixlib.impute.filling import draw_tables, fill_table
lazy from wixlib.impute.gaussian import GaussianImputer
lazy from wixlib.impute.mixed import MixedImputer
lazy from wixlib.impute.posterior import pool_estimates
lazy from wixlib.impute.surface import SurfaceImputer
lazy from wixlib.impute.tabular import FittedImputer, impute_split

__all__ = [
    "METHODS",
    "CurveImputer",
    "FittedImputer",
    "GaussianImputer",
    "ImputationPlan",
    "MixedImputer",
    "SurfaceImputer",
    "draw_tables",
    "fill_table",
    "impute_split",
    "make_imputer",
    "pool_estimates",
]
