"""A methods paragraph, generated from the study's settings and records."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

from django.db.models import Count, Max, Min
from django.utils.text import get_text_list

from crowd.models import Recruitment, Study
from crowd.models.recruitment import format_money
from crowd.schemas import QUESTION_STAGES, Flag
from crowd.selectors.exports.flow import ParticipantFlow
from crowd.selectors.payments import get_median_hourly_rate
from crowd.selectors.progress import get_median_seconds
from crowd.selectors.quality import count_flags, get_rule_excluded_visits
from wixlib.tables.messages import pluralize


def write_methods(study: Study, flow: ParticipantFlow) -> str:
    sections = (_describe_recruitment, _describe_design, _describe_quality, _describe_drawings)
    return " ".join(sentence for describe in sections for sentence in describe(study, flow))


def _join(items: Iterable[Any]) -> str:
    return str(get_text_list(list(items), "and"))


def _describe_recruitment(study: Study, flow: ParticipantFlow) -> Iterator[str]:
    if flow.simulated:
        yield "No person took part: every participant and drawing below was simulated."
    recruitment, visits = Recruitment.objects.get_launched(study), study.visits.filter(preview=False)
    first, last = (
        visits.filter(simulated=flow.simulated).aggregate(Min("started_at"), Max("started_at")).values()
    )
    if first:
        channel = recruitment.get_platform_display() if recruitment and recruitment.on_platform else "a link"
        mode = (
            f" ({recruitment.mode} mode, without real pay)" if recruitment and not recruitment.is_live else ""
        )
        dates = f"on {first:%F}" if first.date() == last.date() else f"from {first:%F} to {last:%F}"
        yield f"Participants were recruited through {channel}{mode} {dates}."
        working_count = flow.get_total("working")
        yield (
            f"Of {flow.get_total('consented'):,} who consented, {flow.get_total('finished'):,} finished and "
            f"{flow.get_total('expired'):,} dropped out"
            + f"; {working_count:,} had not finished when this was written" * bool(working_count)
            + "."
        )
    elif not flow.simulated:
        yield "No participant has consented yet."
    if not flow.simulated and (scripted_count := visits.filter(simulated=True).count()):
        yield f"These counts omit {pluralize(scripted_count, 'simulated visit')}."
    if first and recruitment and (recruitment.reward or recruitment.bonus):
        currency = recruitment.currency
        rate = get_median_hourly_rate(recruitment, include_simulated=flow.simulated)
        bonus = f", plus {format_money(recruitment.bonus, currency)} for each plot that earned a bonus"
        yield f"The pay was {format_money(recruitment.reward, currency)}{bonus * bool(recruitment.bonus)}."
        if rate is not None:
            yield f"At plausible speeds, the median was {format_money(rate, currency)} an hour."


def _describe_design(study: Study, flow: ParticipantFlow) -> Iterator[str]:
    problem = study.problem
    visits = study.visits.filter(preview=False, simulated=flow.simulated).exclude(started_at=None)
    minimum, maximum = visits.aggregate(Min("plot_count"), Max("plot_count")).values()
    yield (
        f"The task was to draw boxes that classify “{problem.target}” on scatter plots of column pairs, "
        f"under the {problem.protocol} protocol of Wixlib {version('wixlib')}. The plots used "
        f"{pluralize(problem.training_count, 'training row')}, and {problem.heldout_count:,} were held out."
    )
    if maximum:
        lower_bound = f"{minimum} to " * (minimum < maximum)
        yield f"Each participant was assigned {lower_bound}{pluralize(maximum, 'plot')}."
    if study.conditions:
        groups = (
            f"“{name}” (n = {flow.counts['consented', name]:,}; {_describe_presentation(study, name)})"
            for name in study.condition_names
        )
        yield f"Blocked randomisation assigned participants to {_join(groups)}."
    else:
        yield f"All plots had {_describe_presentation(study, '')}."
    for stage, label in QUESTION_STAGES.items():
        count = sum(question["stage"] == stage for question in study.questions)
        if count and not flow.simulated:
            yield f"{label}, the questionnaire had {pluralize(count, 'question')}."


def _describe_presentation(study: Study, condition: str) -> str:
    point_count = study.get_setting("shown_points", condition)
    parts = [f"column names {'hidden' if study.get_setting('hide_names', condition) else 'shown'}"]
    parts += [f"at most {point_count} points"] * bool(point_count)
    parts += ["its own instructions"] * (study.get_setting("instructions", condition) != study.instructions)
    return ", ".join(parts)


def _describe_quality(study: Study, flow: ParticipantFlow) -> Iterator[str]:
    if not study.visits.filter(preview=False, simulated=flow.simulated).exclude(started_at=None).exists():
        return
    if study.attention_plots:
        yield f"A visit also had {pluralize(study.attention_plots, 'attention plot')} with a planted answer."
    if (counts := count_flags(study, simulated=flow.simulated)).flagged:
        details = _join(f"{Flag(flag).label.lower()}: {n:,}" for flag, n in counts.by_flag.items() if n)
        yield f"Automatic checks flagged {pluralize(counts.flagged, 'participant')} ({details})."
    if study.exclusion_rules:
        rules = _join(Flag(flag).label.lower() for flag in study.exclusion_rules)
        excluded = pluralize(flow.get_total("excluded_by_rule"), "participant")
        yield f"Rules fixed before the first arrival ({rules}) excluded {excluded}."
    else:
        yield "No exclusion rule was fixed in advance."
    if count := flow.get_total("excluded_by_researcher"):
        yield f"The researcher's review, after collection began, excluded {pluralize(count, 'participant')}."
    flagged_count = flow.get_total("retained_with_flag")
    yield (
        f"This left data from {pluralize(flow.get_total('retained'), 'participant')}"
        + f", {flagged_count:,} of them flagged" * bool(flagged_count)
        + "."
    )


def _describe_drawings(study: Study, flow: ParticipantFlow) -> Iterator[str]:
    phis = study.problem.phis.filter(simulated=flow.simulated)
    total, plot_count = phis.aggregate(Count("pk"), Count("pair", distinct=True)).values()
    if not total:
        return
    used = phis.filter(used=True, exclusion="").exclude(task__visit__in=list(get_rule_excluded_visits(study)))
    yield (
        f"Of {pluralize(total, 'drawing')} submitted on {pluralize(plot_count, 'plot')}, {used.count():,} "
        "met the protocol's acceptance test and remained after exclusions."
    )
    if not flow.simulated and (seconds := get_median_seconds(study)) is not None:
        yield f"At plausible speeds, the median drawing time was {seconds:.0f} s."
