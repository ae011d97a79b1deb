"""Tuned XGBoost, the other learners and the saved predictor, plus the entry points of a comparison."""

# Lazy, so that a form can list the learners without importing XGBoost.
lazy from wixlib.boosting.predictor import Predictor
lazy from wixlib.boosting.search import BoostSearch
lazy from wixlib.boxes.simulation import simulated_crowd
lazy from wixlib.comparison.plan import ComparisonPlan

__all__ = ["BoostSearch", "ComparisonPlan", "Predictor", "simulated_crowd"]
