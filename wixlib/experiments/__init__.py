"""Shared by all experiments: the plan of independent steps, the report and the predictor base class."""

from wixlib.experiments.plan import Output, Outputs, Plan, Step, run_locally
from wixlib.experiments.report import Report, ReportFigure, ReportTable

__all__ = ["Output", "Outputs", "Plan", "Report", "ReportFigure", "ReportTable", "Step", "run_locally"]
