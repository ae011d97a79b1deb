from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django import template
from django.template.context import RequestContext
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timesince

from models_app.models import Experiment, Job
from wixlib.boxes import describe_conditions, parse_conditions
from wixlib.experiments import ReportTable
from wixlib.experiments.report import get_numeric_column_mask

register = template.Library()


@register.filter
def format_conditions(conditions: list[dict[str, Any]]) -> str:
    return describe_conditions(parse_conditions(conditions))


@register.filter
def break_clauses(rule: str) -> str:
    """Start a line at each “and”, for an element with `white-space: pre-line`."""
    return rule.replace(" and ", "\nand ")


# (label, URL name, icon)
NAVIGATION = [
    ("Home", "home", "home"),
    ("Datasets", "dataset-list", "table"),
    ("Studies", "study-list", "boxes"),
    ("Experiments", "experiment-list", "flask"),
    ("Payments", "payment-list", "wallet"),
    ("Jobs", "job-list", "clock"),
    ("Records", RECORDS_URL_NAME := "admin:models_app_job_changelist", "table"),
    ("API", "token-list", "key"),
]
ADMINISTRATOR_NAVIGATION = [*NAVIGATION, ("People", "admin:auth_user_changelist", "people")]

BADGE_VARIANTS = {
    "good": {"done", "open", "finished", "paid", "ready", "used", "approved"},
    "busy": {"queued", "running", "working", "importing", "pending", "sending", "researcher"},
    "warn": {"paused", "expired", "simulated", "excluded", "in doubt", "in_doubt"},
    "bad": {"failed", "refused"},
}


@register.simple_tag(takes_context=True)
def get_navigation(context: RequestContext) -> list[dict[str, Any]]:
    request = context.request
    links = []
    is_administrator = getattr(request.user, "is_superuser", False)
    for label, url_name, icon in ADMINISTRATOR_NAVIGATION if is_administrator else NAVIGATION:
        url = reverse(url_name)
        if url_name == RECORDS_URL_NAME:
            is_current = "is_record" in context
        else:
            is_current = request.path == url or (url_name != "home" and request.path.startswith(url))
        links.append({"label": label, "url": url, "icon": icon, "is_current": is_current})
    return links


@register.simple_tag(name="icon")
def render_icon(name: str) -> str:
    sprite_url = static("dashboard/icons.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite_url, name)


@register.simple_tag(name="badge")
def render_badge(state: str, variant: str = "") -> str:
    variant = variant or next((name for name, states in BADGE_VARIANTS.items() if state in states), "")
    return format_html('<span class="badge {}">{}</span>', variant, state.replace("_", " "))


@register.simple_tag(name="download_link")
def render_download_link(experiment: Experiment, prefix: str, key: str, suffix: str, label: str) -> str:
    url = reverse("experiment-file", args=[experiment.pk, f"{prefix}-{key}.{suffix}"])
    return format_html('<a class="button small" href="{}">{}{}</a>', url, render_icon("download"), label)


@register.inclusion_tag("dashboard/parts/report_table.html", name="report_table")
def render_report_table(table: ReportTable, max_rows: int = 100) -> dict[str, Any]:
    numeric_mask = get_numeric_column_mask(table)
    rows = replace(table, rows=table.rows[:max_rows]).format_rows()
    return {
        "table": table,
        "headers": list(zip(table.columns, numeric_mask, strict=True)),
        "rows": [
            (index in table.marked, zip(row, numeric_mask, strict=True)) for index, row in enumerate(rows)
        ],
        "omitted_row_count": len(table.rows) - len(rows),
    }


@register.filter(name="percent")
def format_percent(fraction: float | None, decimals: int = 0) -> str:
    return f"{fraction:.{decimals}%}" if isinstance(fraction, int | float) else "–"


@register.filter(name="duration")
def format_duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return "–"
    minutes, remainder = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {remainder} s" if minutes else f"{remainder} s"


@register.filter(name="job_duration")
def format_job_duration(job: Job) -> str:
    return format_duration(
        (job.ended_at - job.started_at).total_seconds() if job.started_at and job.ended_at else None
    )


@register.filter(name="ago")
def format_time_ago(value: datetime | None) -> str:
    if value is None:
        return ""
    text = "just now" if timezone.now() - value < timedelta(minutes=1) else f"{timesince(value, depth=1)} ago"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', value.isoformat(), f"{value:%d %b %Y, %H:%M %Z}", text
    )
