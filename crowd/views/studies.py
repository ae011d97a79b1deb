"""Pages that list, create, show, update and delete studies."""

from django.contrib import messages
from django.forms import model_to_dict
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from crowd.drawing.tokens import get_visit_path
from crowd.forms.studies import SimulationForm, StudyForm, get_class_choices
from crowd.models import Study
from crowd.models.studies import STUDY_FIELDS
from crowd.selectors import studies as selectors
from crowd.selectors.drawings import get_drawn_pairs_first
from crowd.selectors.progress import get_study_progress
from crowd.selectors.recruitments import get_study_link
from crowd.selectors.studies import get_locked_settings, get_study_or_404
from crowd.selectors.visits import get_plot_count
from crowd.services.studies import create_study, delete_simulated_models, delete_study, update_study
from crowd.services.study_states import change_study_state
from crowd.services.visits import create_preview
from crowd.views.gallery import build_pair_cards, render_study_page, should_show_simulated
from models_app.forms.experiments import QUESTION_FIELDS
from models_app.models import Dataset, Job
from models_app.selectors.datasets import get_dataset_or_404, guess_target, require_ready
from models_app.selectors.problems import get_simulation_jobs, is_outdated
from models_app.selectors.rounds import get_displayed_pairs
from models_app.services.phis import MAX_SIMULATED_MODELS, start_simulation
from models_app.services.problems import PROBLEM_FIELDS
from models_app.views.base import (
    add_errors_to,
    get_search_query,
    paginate,
    redirect_back,
    researcher_action,
    researcher_page,
)
from wixlib.boxes import get_protocol
from wixlib.errors import InputError

OVERVIEW_PAIR_COUNT = 9


@researcher_page
def study_list(request: HttpRequest) -> HttpResponse:
    studies = selectors.get_studies(request.user).with_model_counts()
    studies = studies.filter(name__icontains=get_search_query(request))
    if (state := request.GET.get("state")) in Study.State.values:
        studies = studies.filter(state=state)
    context = {"page": paginate(request, studies), "states": Study.State.values}
    return render(request, "studies/list.html", context)


@researcher_page
def study_create(request: HttpRequest) -> HttpResponse:
    if "dataset" not in request.GET:
        datasets = Dataset.objects.visible_to(request.user).ready().for_list_view()
        return render(request, "studies/select_dataset.html", {"page": paginate(request, datasets)})
    dataset = _get_requested_dataset(request)
    initial = {
        "target": request.GET.get("target") or guess_target(dataset),
        "positive": request.GET.get("positive", ""),
    }
    form = StudyForm(dataset, request.POST if request.method == "POST" else None, initial, locked={})
    if form.is_valid():
        with add_errors_to(form):
            return redirect("study-detail", create_study(dataset, request.user, **form.cleaned_data).pk)
    return render(request, "studies/create.html", {"dataset": dataset, "form": form})


@researcher_page
def target_class_list(request: HttpRequest) -> HttpResponse:
    """Return the choices of positive class. The form requests them when the target changes."""
    dataset = _get_requested_dataset(request)
    return JsonResponse({"choices": get_class_choices(dataset, request.GET.get("target", ""))})


def _get_requested_dataset(request: HttpRequest) -> Dataset:
    dataset_id = request.GET.get("dataset", "")
    if not dataset_id.isdecimal() or len(dataset_id) > 18:
        raise Http404
    dataset = get_dataset_or_404(request.user, int(dataset_id))
    require_ready(dataset)
    return dataset


@researcher_page
def study_detail(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    problem = study.problem
    if get_open_question(study):
        return redirect("study-settings", pk)
    if not problem.is_ready:
        return render_study_page(request, study, "overview", "preparation")
    progress, simulated = get_study_progress(study), should_show_simulated(problem)
    funnel = progress.funnel
    funnel_stages = [("Arrived", funnel.arrived), ("Agreed", funnel.agreed), ("Finished", funnel.finished)]
    if progress.recruitment_summary:
        funnel_stages.append(("Paid", funnel.paid))
    displayed_pairs = get_displayed_pairs(problem, simulated)
    pairs = get_drawn_pairs_first(displayed_pairs, simulated, OVERVIEW_PAIR_COUNT)
    return render_study_page(
        request,
        study,
        "overview",
        progress=progress,
        is_outdated=(outdated := is_outdated(problem)),
        lock_reason=outdated and get_locked_settings(study).get("target"),
        funnel_stages=funnel_stages,
        link=get_study_link(request, study),
        cards=build_pair_cards(problem, pairs, simulated),
        simulated=simulated,
        pair_count=displayed_pairs.count(),
        plot_count=get_plot_count(study),
        simulation=get_simulation_jobs(problem).first(),
        simulation_form=SimulationForm(
            initial={"models": get_protocol(problem.protocol).default_model_count}
        ),
    )


def get_open_question(study: Study) -> Job | None:
    """Return the preparation job, if it stopped until one of QUESTION_FIELDS is set."""
    job = study.problem.job
    return job if job and job.error_field in QUESTION_FIELDS else None


@researcher_action
def study_change_state(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    change_study_state(get_study_or_404(request.user, pk), request.user, action)
    return redirect("study-detail", pk)


@researcher_action
def study_preview(request: HttpRequest, pk: int) -> HttpResponse:
    visit = create_preview(get_study_or_404(request.user, pk), request.POST.get("condition", ""))
    return redirect(get_visit_path(visit))


@researcher_action
def study_simulate(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_study_or_404(request.user, pk), SimulationForm(request.POST)
    if not form.is_valid():
        raise InputError(f"The number of simulated models must be between 1 and {MAX_SIMULATED_MODELS:,}.")
    start_simulation(study.problem, request.user, form.cleaned_data["models"])
    return redirect("study-detail", pk)


@researcher_action
def study_clear_simulated(request: HttpRequest, pk: int) -> HttpResponse:
    count = delete_simulated_models(get_study_or_404(request.user, pk))
    messages.success(request, f"Cleared {count:,} simulated model{pluralize(count)}.")
    return redirect_back(request)


@researcher_page
def study_settings(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    problem = study.problem
    initial = model_to_dict(problem, PROBLEM_FIELDS) | model_to_dict(study, STUDY_FIELDS)
    # A page rendered before the lock still posts these fields. Keep them enabled, so that update_study
    # rejects a change instead of the form ignoring it.
    posted = {*request.POST, *(PROBLEM_FIELDS if "target" in request.POST else ())}
    locked = {name: reason for name, reason in get_locked_settings(study).items() if name not in posted}
    if "positive" in locked and len(problem.classes) == 2:
        initial["positive"] = problem.classes[1]
    form = StudyForm(problem.dataset, request.POST if request.method == "POST" else None, initial, locked)
    if form.is_valid():
        with add_errors_to(form):
            values = {name: value for name, value in form.cleaned_data.items() if name not in locked}
            values["name"] = values["name"] or problem.dataset.name
            if not update_study(study, request.user, **values):
                messages.success(request, "The settings are saved.")
            return redirect("study-detail", pk)
    return render_study_page(
        request,
        study,
        "settings",
        form=form,
        question=get_open_question(study),
        lock_reason=locked.get("target"),
        is_locked_by_simulation=locked.get("target") is selectors.LockReason.HAS_SIMULATED_MODELS,
        can_delete=selectors.can_delete_study(study, request.user),
        deletion_blocker=selectors.get_deletion_blocker(study),
    )


@researcher_action
def study_delete(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    delete_study(study, request.user)
    messages.success(request, f"“{study}” is deleted.")
    return redirect("study-list")
