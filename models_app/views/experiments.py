from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from models_app import downloads
from models_app.forms.datasets import PredictionForm
from models_app.forms.experiments import QUESTION_FIELDS, ImputationForm, MultiLabelForm, QuestionForm
from models_app.models import Dataset, Experiment, Prediction
from models_app.permissions import can_delete_experiment
from models_app.selectors import experiments as selectors
from models_app.selectors.datasets import get_dataset_or_404, require_ready
from models_app.services.datasets import create_filled_copy
from models_app.services.experiments import delete_experiment, rerun_experiment
from models_app.services.predictions import start_prediction
from models_app.views.base import (
    add_errors_to,
    get_search_query,
    paginate,
    researcher_action,
    researcher_page,
)

FORM_CLASSES = {"imputation": ImputationForm, "multilabel": MultiLabelForm}
MAX_COMPARED_EXPERIMENTS = 6
FILE_DESCRIPTIONS = {
    "predictor.zip": "For wixlib predict, or Python",
    "scorecard.zip": "The scorecard, as a predictor",
    "drawings.json": "The models, for BoxFeatures",
    "matrix.csv": "The feature matrix",
    "heldout.csv": "Each arm's held-out predictions",
    "filled.csv": "The filled table",
    "imputations.csv": "The multiple imputations",
    "predictions.csv": "Predictions for the test file",
    "report.json": "Every number, with its provenance",
}


def _get_experiment(request: HttpRequest, pk: int) -> Experiment:
    experiments = Experiment.objects.visible_to(request.user)
    return get_object_or_404(experiments.select_related("job", "dataset", "problem", "owner"), pk=pk)


@researcher_page
def experiment_list(request: HttpRequest) -> HttpResponse:
    experiments = Experiment.objects.visible_to(request.user).filter(
        name__icontains=get_search_query(request)
    )
    if (kind := request.GET.get("kind")) in Experiment.Kind.values:
        experiments = experiments.filter(kind=kind)
    context = {"page": paginate(request, experiments.for_list_view()), "kinds": Experiment.Kind.choices}
    return render(request, "dashboard/experiments/list.html", context)


@researcher_page
def experiment_select_dataset(request: HttpRequest) -> HttpResponse:
    page = paginate(request, Dataset.objects.visible_to(request.user).ready().for_list_view())
    return render(request, "dashboard/experiments/select_dataset.html", {"page": page})


@researcher_page
def experiment_create(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    require_ready(dataset)
    form = FORM_CLASSES[kind](dataset, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with add_errors_to(form):
            return redirect("experiment-detail", form.start_experiment(request.user).pk)
    context = {"dataset": dataset, "form": form, "kind": Experiment.Kind(kind)}
    return render(request, "dashboard/experiments/create.html", context)


@researcher_page
def experiment_detail(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = _get_experiment(request, pk)
    context: dict[str, Any] = {
        "experiment": experiment,
        "can_delete": can_delete_experiment(request.user, experiment),
    }
    field = experiment.job.error_field if experiment.job and not experiment.problem else None
    if field and field in QUESTION_FIELDS:
        form = QuestionForm(experiment, field, request.POST if request.method == "POST" else None)
        if form.is_valid():
            return redirect("experiment-detail", form.start_experiment(request.user).pk)
        return render(request, "dashboard/experiments/question.html", context | {"form": form})
    context |= {
        "tables": selectors.get_report_tables(experiment),
        "rule_cards": selectors.get_rule_cards(experiment),
        "settings": selectors.describe_settings(experiment),
        "files": [
            (filename, FILE_DESCRIPTIONS.get(filename.replace(".parquet", ".csv"), ""))
            for filename in downloads.get_experiment_files(experiment)
            if not filename.startswith(("table-", "figure-"))
        ],
    }
    return render(request, "dashboard/experiments/detail.html", context)


@researcher_page
def experiment_compare(request: HttpRequest) -> HttpResponseBase:
    ids = {int(pk) for pk in request.GET.getlist("id") if pk.isdecimal() and len(pk) < 18}
    if not 2 <= len(ids) <= MAX_COMPARED_EXPERIMENTS:
        messages.warning(request, f"Select 2 to {MAX_COMPARED_EXPERIMENTS} experiments to compare.")
        return redirect("experiment-list")
    queryset = Experiment.objects.visible_to(request.user).select_related("job", "dataset")
    experiments = list(queryset.filter(pk__in=ids).order_by("pk"))
    if len(experiments) < len(ids):
        raise Http404
    scores, settings = selectors.build_score_tables(experiments), selectors.build_settings_table(experiments)
    if filename := request.GET.get("file"):
        return downloads.download_file(
            downloads.get_table_files([*scores, settings]), filename, "side by side"
        )
    context = {"experiments": experiments, "scores": scores, "settings": settings}
    return render(request, "dashboard/experiments/compare.html", context)


@researcher_page
def experiment_download(request: HttpRequest, pk: int, filename: str) -> HttpResponseBase:
    return downloads.download_experiment_file(_get_experiment(request, pk), filename)


@researcher_action
def experiment_rerun(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect("experiment-detail", rerun_experiment(_get_experiment(request, pk), request.user).pk)


@researcher_action
def experiment_save_filled(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect("dataset-detail", create_filled_copy(_get_experiment(request, pk), request.user).pk)


@researcher_action
def experiment_delete(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = _get_experiment(request, pk)
    delete_experiment(experiment, request.user)
    messages.success(request, f"“{experiment.name}” is deleted.")
    return redirect("experiment-list")


@researcher_page
def experiment_predict(request: HttpRequest, pk: int) -> HttpResponse:
    experiment = _get_experiment(request, pk)
    form = PredictionForm(request.POST, request.FILES) if request.method == "POST" else PredictionForm()
    if experiment.kind != Experiment.Kind.COMPARISON:
        del form.fields["threshold"]
    if form.is_valid():
        with add_errors_to(form):
            file, threshold = form.cleaned_data["file"], form.cleaned_data.get("threshold", "")
            start_prediction(experiment, request.user, file, form.options, threshold)
            return redirect("experiment-predict", pk)
    page = paginate(request, experiment.predictions.select_related("job").order_by("-pk"))
    context = {"experiment": experiment, "form": form, "page": page}
    return render(request, "dashboard/experiments/predict.html", context)


@researcher_page
def prediction_download(request: HttpRequest, pk: int) -> HttpResponseBase:
    return downloads.download_prediction(
        get_object_or_404(Prediction.objects.visible_to(request.user), pk=pk)
    )
