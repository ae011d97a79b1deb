"""The part of a study's report that concerns participants: conditions and exclusion rules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any, TypedDict

from wixlib.boxes import Drawings, DrawnModel
from wixlib.comparison.verdict import Verdict, compute_verdict
from wixlib.experiments import Report, ReportTable
from wixlib.studies.conditions import MIN_GROUP_SIZE, compare_conditions
from wixlib.studies.skill import SKILL_DESCRIPTION
from wixlib.tables.messages import pluralize
lazy from wixlib.comparison.results import Setup

GROUP_HEADERS = {
    "condition": "Condition",
    "mean_skill": "Mean skill",
    "sd": "SD",
    "participants": "Participants",
    "plots": "Plots",
    "given_up": "Given up",
}
SIMULATED_NOTE = "The participants are simulated: names and instructions cannot affect them."


class ParticipantRecord(TypedDict):
    participant: int | str
    condition: str
    skill: float
    plots: int  # including those given up
    given_up: int
    flagged: bool
    excluded: bool  # by the exclusion rules


class Cohort(TypedDict):
    """A study's participants. It is stored with a comparison and in archives, so its keys never change."""

    conditions: list[str]
    exclusion_rules: list[str]
    simulated: bool
    participants: list[ParticipantRecord]


def analyse_conditions(cohort: Cohort, seed: int = 0) -> dict[str, Any]:
    """Compare the conditions with the exclusion rules applied and, if there are rules, without them."""
    names, records = cohort["conditions"], cohort["participants"]
    included = [record for record in records if not record["excluded"]]
    return {
        "simulated": cohort["simulated"],
        "exclusion_rules": cohort["exclusion_rules"],
        **_analyse_records(names, included, seed),
        "without_rules": _analyse_records(names, records, seed) if cohort["exclusion_rules"] else None,
    }


def describe_conditions(analysis: Mapping[str, Any]) -> list[str]:
    sentences = [
        f"Conditions{suffix}: {_describe_test(result)}" for _, suffix, result in _list_results(analysis)
    ]
    return sentences + [SIMULATED_NOTE] * analysis["simulated"]


def build_condition_tables(analysis: Mapping[str, Any]) -> list[ReportTable]:
    tables = []
    for key, suffix, result in _list_results(analysis):
        title_suffix = suffix + " (simulated)" * analysis["simulated"]
        columns = list(GROUP_HEADERS.values())
        rows = [[group[key] for key in GROUP_HEADERS] for group in result["groups"]]
        note = f"Skill: {SKILL_DESCRIPTION[0].lower()}{SKILL_DESCRIPTION[1:]}"
        tables.append(
            ReportTable(f"conditions{key}", f"Skill by condition{title_suffix}", columns, rows, note)
        )
        if differences := result["differences"]:
            tables.append(
                ReportTable(
                    f"condition-differences{key}",
                    f"Differences in skill{title_suffix}",
                    ["Conditions", "Difference", "95% low", "95% high", "Hedges' g", "p"],
                    [
                        [
                            f"{entry['first']} − {entry['second']}",
                            entry["difference"],
                            *(entry["ci95"] or [None, None]),
                            entry["hedges_g"],
                            entry["p_value"],
                        ]
                        for entry in differences
                    ],
                    "A randomisation test over participants. It is adjusted for the number of pairs.",
                    [index for index, entry in enumerate(differences) if entry["clear"]],
                )
            )
    return tables


def add_cohort(report: Report, cohort: Cohort, setup: Setup, excluded_models: Sequence[DrawnModel]) -> Report:
    """Extend a comparison's report. `excluded_models` are those that the exclusion rules kept from it."""
    if flagged_count := sum(
        record["flagged"] and not record["excluded"] for record in cohort["participants"]
    ):
        finding = f"This report includes {pluralize(flagged_count, 'participant')} with a quality flag."
        report = _extend_report(report, {"flagged_participants": flagged_count}, [finding], [])
    if cohort["exclusion_rules"] and setup.drawings.models:
        report = _add_exclusion_rules(report, cohort, setup, excluded_models)
    if len(cohort["conditions"]) < 2:
        return report
    analysis = analyse_conditions(cohort, setup.seed)
    return _extend_report(
        report, {"conditions": analysis}, describe_conditions(analysis), build_condition_tables(analysis)
    )


def add_manual_exclusions(report: Report, model_count: int) -> Report:
    """Warn that selecting drawings by their quality makes even a random crowd beat random boxes."""
    finding = (
        f"This report omits {pluralize(model_count, 'drawing')} that the researcher excluded by hand. If "
        "skill or accuracy influenced that choice, its randomisation tests are invalid."
    )
    return _extend_report(report, {"manually_excluded_drawings": model_count}, [finding], [])


def _add_exclusion_rules(
    report: Report, cohort: Cohort, setup: Setup, excluded_models: Sequence[DrawnModel]
) -> Report:
    def run_verdict(models: Sequence[DrawnModel]) -> Verdict:
        return compute_verdict(setup.split, Drawings.of(setup.split, models), setup.protocol, setup.seed)

    with_rules = without_rules = report.summary["verdict"] or run_verdict(setup.drawings.models)
    if excluded_models:
        models = [*setup.drawings.models, *excluded_models]
        # The verdict reads the earliest drawings, and a participant's drawing has an ascending integer id.
        without_rules = run_verdict(sorted(models, key=lambda m: m.id if isinstance(m.id, int) else math.inf))
    total_count = len(cohort["participants"])
    excluded_count = sum(record["excluded"] for record in cohort["participants"])
    rows: list[list[Any]] = [
        [
            label,
            count,
            verdict["drawings"],
            verdict["accuracy"]["crowd"],
            verdict["position"],
            verdict["p_value"],
        ]
        for label, count, verdict in (
            ("With the rules", total_count - excluded_count, with_rules),
            ("Without the rules", total_count, without_rules),
        )
    ]
    columns = ["Analysis", "Participants", "Drawings", "Balanced accuracy", "Position", "p"]
    note = (
        "The scorecard on held-out rows, and its test against random boxes. The rest of this report applies "
        f"the rules: {', '.join(cohort['exclusion_rules'])}."
    )
    finding = (
        f"The exclusion rules removed {excluded_count:,} of {pluralize(total_count, 'participant')}. Against "
        f"random boxes, p = {with_rules['p_value']:.3f} with them and {without_rules['p_value']:.3f} without."
    )
    summary = {
        "rules": cohort["exclusion_rules"],
        "excluded_participants": excluded_count,
        "with_rules": with_rules,
        "without_rules": without_rules,
    }
    table = ReportTable("exclusion-rules", "With and without the exclusion rules", columns, rows, note)
    return _extend_report(report, {"exclusion_rules": summary}, [finding], [table])


def _extend_report(
    report: Report, summary: dict[str, Any], findings: list[str], tables: list[ReportTable]
) -> Report:
    findings = report.findings + findings
    return replace(
        report,
        summary=report.summary | summary | {"findings": findings},
        findings=findings,
        tables=[*report.tables[:1], *tables, *report.tables[1:]],
    )


def _analyse_records(names: Sequence[str], records: Sequence[ParticipantRecord], seed: int) -> dict[str, Any]:
    groups = {name: [record for record in records if record["condition"] == name] for name in names}
    skills = {name: [record["skill"] for record in group] for name, group in groups.items()}
    summaries = [
        {
            "condition": name,
            "participants": len(group),
            "plots": sum(record["plots"] for record in group),
            "given_up": sum(record["given_up"] for record in group),
            "mean_skill": fmean(skills[name]) if group else None,
            "sd": stdev(skills[name]) if len(group) > 1 else None,
        }
        for name, group in groups.items()
    ]
    return {"groups": summaries, **compare_conditions(skills, seed)}


def _list_results(analysis: Mapping[str, Any]) -> list[tuple[str, str, Mapping[str, Any]]]:
    """Return the key suffix, the title suffix and the result of each analysis."""
    if analysis["without_rules"] is None:
        return [("", "", analysis)]
    return [
        ("", ", with the exclusion rules", analysis),
        ("-without-rules", ", without the exclusion rules", analysis["without_rules"]),
    ]


def _describe_test(result: Mapping[str, Any]) -> str:
    if not result["differences"]:
        return f"the test needs {MIN_GROUP_SIZE} participants in each of two conditions."
    entry = min(result["differences"], key=lambda entry: (entry["p_value"], -abs(entry["difference"])))
    interval = ", 95% interval {:z.2f} to {:z.2f}".format(*entry["ci95"]) if entry["ci95"] else ""
    return (
        f"skill {'differed' if result['clear'] else 'did not clearly differ'} (randomisation test, "
        f"p = {result['p_value']:.4f}). “{entry['first']}” minus “{entry['second']}” was "
        f"{entry['difference']:z.2f}{interval}."
    )
