"""A study's Draw tab, where the researcher draws, and the page of its imported drawings."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from crowd.forms.expert_drawings import DrawingsImportForm, PlotQueryForm
from crowd.models import Study
from crowd.selectors.studies import get_study_or_404
from crowd.services import drawing_imports
from crowd.services.studies import get_or_create_expert_study
from crowd.views.gallery import build_expert_cards, render_study_page
from crowd.views.studies import get_open_question
from models_app.models import ExpertDrawing
from models_app.selectors import expert_drawings as selectors
from models_app.selectors.datasets import get_dataset_or_404
from models_app.services.expert_drawings import delete_drawing
from models_app.views.base import add_errors_to, paginate, researcher_action, researcher_page
from wixlib.errors import InputError
from wixlib.expert import ExpertScorecard
from wixlib.tables.messages import pluralize


@researcher_action
def start_drawing(request: HttpRequest, pk: int) -> HttpResponse:
    """Go from a dataset to the Draw tab of the user's study of the posted target."""
    dataset = get_dataset_or_404(request.user, pk)
    target = request.POST.get("target", "").replace("\0", "")
    # A positive class that was set on the dataset's page applies only to the target that was checked.
    checked = dataset.target_job.arguments if dataset.target_job else {}
    positive = (checked.get("positive") or "") if checked.get("target") == target else ""
    return redirect("study-draw", get_or_create_expert_study(dataset, request.user, target, positive).pk)


@researcher_page
def show_editor(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    if get_open_question(study):
        return redirect("study-settings", pk)
    if not study.problem.is_ready:
        return render_study_page(request, study, "draw", "preparation")
    form = PlotQueryForm(request.GET)
    if not form.is_valid():
        raise InputError(f"The address has an invalid {next(iter(form.errors))}.")
    errors_only = form.cleaned_data.pop("errors_only")
    try:
        plot = selectors.get_plot(study.problem, **form.cleaned_data)
    except InputError as error:
        if not request.GET:
            raise
        messages.error(request, str(error))
        return redirect("study-draw", pk)
    description = selectors.describe_plot(study.problem, plot, errors_only)
    scorecard, drawings = selectors.get_scorecard(study.problem), selectors.get_own_drawings(study.problem)
    return render_study_page(
        request,
        study,
        "draw",
        plot=plot,
        description=description,
        errors_only=errors_only,
        box_number=form.cleaned_data["box"],
        columns=selectors.get_workspace(study.problem).split.kinds,
        scorecard=scorecard,
        confusion=list(zip(study.problem.classes, scorecard.validation.confusion, strict=False)),
        cards=build_expert_cards(study.problem, drawings),
        parent_ids={drawing.parent_id for drawing in drawings},
        editor=_get_editor_options(study, plot, form.cleaned_data["box"], scorecard)
        | {"board": description["board"], "version": [[row.pk, row.revision] for row in drawings]},
    )


def _get_editor_options(
    study: Study, plot: selectors.ExpertPlot, box_number: int | None, scorecard: ExpertScorecard
) -> dict[str, Any]:
    """Return the options of studies/expert.js. `plot` and `save.body` are request bodies, without boxes."""
    if drawing := plot.drawing:
        body: dict[str, Any] = {"revision": drawing.revision}
        save = {"method": "PUT", "url": reverse("api-expert-drawing-detail", args=[drawing.pk]), "body": body}
        choice = body | {"drawing": drawing.pk}
    else:
        choice = {"x": plot.x, "y": plot.y}
        if parent := plot.parent:
            choice |= {"parent": parent.pk, "box": box_number, "revision": parent.revision}
        save = {
            "method": "POST",
            "url": reverse("api-study-expert-drawings", args=[study.pk]),
            "body": choice,
        }
    return {
        "plot": choice,
        "save": save,
        "score_url": reverse("api-study-expert-score", args=[study.pk]),
        "boxes": drawing.boxes if drawing else [],
        "accuracy": scorecard.validation.accuracy,
    }


@researcher_action
def remove_drawing(request: HttpRequest, pk: int) -> HttpResponse:
    drawing = get_object_or_404(ExpertDrawing.objects.visible_to(request.user), pk=pk)
    count = delete_drawing(drawing, nested="nested" in request.POST)
    messages.success(request, f"Removed {pluralize(count, 'drawing')}.")
    is_imported = drawing.source == ExpertDrawing.Source.IMPORTED
    return redirect("study-imported-drawings" if is_imported else "study-draw", drawing.problem.study.pk)


@researcher_page
def list_imported_drawings(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    form = (
        DrawingsImportForm(request.POST, request.FILES) if request.method == "POST" else DrawingsImportForm()
    )
    if form.is_valid():
        with add_errors_to(form):
            drawing_imports.start_drawings_import(study, request.user, form.cleaned_data["file"])
            return redirect("study-imported-drawings", pk)
    page = paginate(request, selectors.get_imported_drawings(study.problem), 24)
    return render_study_page(
        request,
        study,
        "models",
        "imported",
        form=form,
        page=page,
        cards=build_expert_cards(study.problem, page),
        job=drawing_imports.get_latest_import(study),
    )


@researcher_action
def clear_imported_drawings(request: HttpRequest, pk: int) -> HttpResponse:
    count = drawing_imports.delete_imported_drawings(get_study_or_404(request.user, pk))
    messages.success(request, f"Removed {pluralize(count, 'imported drawing')}.")
    return redirect("study-imported-drawings", pk)
