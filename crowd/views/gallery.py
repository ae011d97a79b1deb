"""Pages for browsing a study's pairs and models, and for excluding models."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from crowd.drawing.edits import replay
from crowd.filters import MODEL_ORDERINGS, MODEL_STATUSES, ModelFilter
from crowd.models import Study
from crowd.selectors import drawings
from crowd.selectors.progress import StatusCounts, count_models_by_pair
from crowd.selectors.studies import get_study_or_404
from crowd.services import exclusions
from models_app.models import ExpertDrawing, Pair, Problem
from models_app.selectors.agreement import get_agreement
from models_app.selectors.expert_drawings import count_expert_drawings, render_model
from models_app.selectors.problems import get_example_view
from models_app.selectors.rounds import get_displayed_pairs
from models_app.views.base import paginate, redirect_back, researcher_action, researcher_page

EXPERT_CARD_COUNT = 4
MAX_PAIR_CHOICES = 300  # in the filter, unless the pool is larger; rounds add about one plot per drawing


class PairCard(NamedTuple):
    pair: Pair
    counts: StatusCounts
    plot_json: str


def render_study_page(
    request: HttpRequest, study: Study, tab: str, template: str = "", **context: Any
) -> HttpResponse:
    context |= {"study": study, "problem": study.problem, "tab": tab}
    return render(request, f"studies/{template or tab}.html", context)


def serialize_plot(view: dict[str, Any], **layers: Any) -> str:
    """Return the JSON that studies/main.js renders. `layers` may be `boxes`, `agreement` and `edits`."""
    return json.dumps({"view": view, **layers}, separators=(",", ":"))


def should_show_simulated(problem: Problem, drawn_by: str | None = None) -> bool:
    """A heat map never mixes participants' and simulated models, and shows the former by default."""
    is_preferred = drawn_by == "simulated" or not problem.participant_model_count
    return is_preferred and problem.simulated_model_count > 0


def build_pair_cards(problem: Problem, pairs: Sequence[Pair], simulated: bool) -> list[PairCard]:
    agreements, counts_by_pair = (
        get_agreement(problem, pairs, simulated),
        count_models_by_pair(problem, pairs),
    )
    cards = []
    for pair in pairs:
        counts = counts_by_pair[pair.pk]
        plot_json = serialize_plot(get_example_view(pair), agreement=agreements[pair.pk])
        cards.append(PairCard(pair, counts.simulated if simulated else counts.people, plot_json))
    return cards


def build_expert_cards(problem: Problem, rows: Iterable[ExpertDrawing]) -> list[tuple[ExpertDrawing, str]]:
    return [
        (row, _serialize_expert_plot(problem, problem.training_file, json.dumps([row.model, row.boxes])))
        for row in rows
    ]


@lru_cache(maxsize=256)
def _serialize_expert_plot(problem: Problem, _training_file: str, drawing_json: str) -> str:
    """The Draw tab shows every drawing after each save. `_training_file` is part of the cache key."""
    model, drawn_boxes = json.loads(drawing_json)
    view, boxes = render_model(problem, model)
    return serialize_plot(view, boxes=drawn_boxes or boxes)


@researcher_page
def pair_list(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    problem = study.problem
    simulated = should_show_simulated(problem, request.GET.get("drawn_by"))
    pairs = get_displayed_pairs(problem, simulated).select_related("round")
    last_round_number = pairs.aggregate(number=Max("round__number"))["number"] or 0
    round_choices = [str(number) for number in range(last_round_number + 1)]
    if (selected_round := request.GET.get("round")) in round_choices:
        number = int(selected_round)
        pairs = pairs.filter(round__number=number) if number else pairs.filter(round=None)
    page = paginate(request, pairs, 12)
    cards = build_pair_cards(problem, list(page), simulated)
    return render_study_page(
        request,
        study,
        "pairs",
        page=page,
        cards=cards,
        simulated=simulated,
        round_choices=round_choices[1:],
        selected_round=selected_round,
    )


@researcher_page
def model_list(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    filterset = ModelFilter(request.GET, drawings.get_study_models(study))
    page = paginate(request, filterset.qs, 24)
    pairs, cards = study.problem.pairs.select_related("round"), []
    pairs_by_id = pairs.in_bulk([phi.pair_id for phi in page])
    for phi in page:
        phi.pair = pairs_by_id[phi.pair_id]
        cards.append((phi, serialize_plot(drawings.get_model_view(study, phi.pair, phi), boxes=phi.boxes)))
    filters = filterset.form.cleaned_data
    is_choice = Q(round=None) | Q(rank__lt=MAX_PAIR_CHOICES) | Q(pk=filters.get("pair"))
    visit = (
        filters.get("worker") and drawings.get_participant_visits(study).filter(pk=filters["worker"]).first()
    )
    return render_study_page(
        request,
        study,
        "models",
        page=page,
        cards=cards,
        pairs=pairs.filter(is_choice).defer("sample", "conditions"),
        filters=filters,
        expert_counts=count_expert_drawings(study.problem),
        expert_cards=[]
        if request.GET
        else build_expert_cards(
            study.problem, study.problem.expert_drawings.order_by("-source", "pk")[:EXPERT_CARD_COUNT]
        ),
        statuses=list(MODEL_STATUSES),
        orderings=list(MODEL_ORDERINGS),
        summary=visit and drawings.VisitSummary.from_visit(visit),
    )


@researcher_page
def model_detail(request: HttpRequest, pk: int) -> HttpResponse:
    phi = get_object_or_404(drawings.STUDY_MODELS.visible_to(request.user), pk=pk)
    study, task = phi.pair.problem.study, drawings.get_model_task(phi)
    edits = replay(task) if task else []
    model_ids = study.problem.phis.values_list("pk", flat=True)
    return render_study_page(
        request,
        study,
        "models",
        "model",
        phi=phi,
        task=task,
        edit_count=len(edits),
        plot_json=serialize_plot(drawings.get_model_view(study, phi.pair, phi), boxes=phi.boxes, edits=edits),
        newer_id=model_ids.filter(pk__gt=pk).order_by("pk").first(),
        older_id=model_ids.filter(pk__lt=pk).order_by("-pk").first(),
    )


@researcher_action
def model_exclusion(request: HttpRequest, pk: int) -> HttpResponse:
    phi = get_object_or_404(drawings.STUDY_MODELS.visible_to(request.user), pk=pk)
    if "restore" in request.POST:
        exclusions.restore_model(phi)
    else:
        exclusions.exclude_model(phi, request.POST.get("reason", ""))
    return redirect_back(request)
