import math
from typing import Any

from django import template

from models_app.selectors.rounds import LearningCurve, get_sequence_condition

register = template.Library()
register.filter(get_sequence_condition)


@register.inclusion_tag("studies/parts/learning_curve.html")
def learning_curve(curve: LearningCurve, study_id: int) -> dict[str, Any]:
    """Lay out accuracy against drawing count, in percentages of the chart's width and height."""
    rounds = curve.rounds
    low = math.floor(10 * min(row.accuracy for row in rounds) + 1e-9) / 10
    high = max(math.ceil(10 * max(row.accuracy for row in rounds)) / 10, low + 0.1)
    width = max(rounds[-1].drawing_count, 1)
    points = [
        (f"{100 * row.drawing_count / width:.1f}", f"{100 * (high - row.accuracy) / (high - low):.1f}", row)
        for row in rounds
    ]
    return {
        "curve": curve,
        "study_id": study_id,
        "points": points,
        "latest": rounds[-1],
        "low": low,
        "high": high,
    }
