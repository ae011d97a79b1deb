from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from models_app.downloads import download_dataset
from models_app.forms.datasets import NameForm, ReimportForm, TargetForm, UploadForm
from models_app.models import Dataset
from models_app.permissions import is_owner
from models_app.selectors.datasets import (
    describe_dependents,
    get_dataset_or_404,
    get_imputation_experiment,
    guess_target,
)
from models_app.services import datasets as services
from models_app.views.base import (
    add_errors_to,
    get_search_query,
    paginate,
    researcher_action,
    researcher_page,
)
from wixlib.errors import InputError
from wixlib.tables import Kind


@researcher_page
def dataset_list(request: HttpRequest) -> HttpResponse:
    datasets = Dataset.objects.visible_to(request.user).filter(name__icontains=get_search_query(request))
    page = paginate(request, datasets.for_list_view().annotate(study_count=Count("problems")))
    return render(request, "dashboard/datasets/list.html", {"page": page})


@researcher_page
def dataset_create(request: HttpRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        files, name = services.select_files(form.cleaned_data), form.cleaned_data["name"]
        dataset = services.upload_dataset(request.user, files, name=name, options=form.options)
        return redirect("dataset-detail", dataset.pk)
    return render(request, "dashboard/datasets/create.html", {"form": form})


@researcher_page
def dataset_detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    if not dataset.is_ready:
        form = ReimportForm(dataset)
        return render(request, "dashboard/datasets/reimport.html", {"dataset": dataset, "form": form})
    columns = [
        {
            **column,
            "index": index,
            "missing_fraction": column["missing"] / max(dataset.row_count, 1),
            "is_usable": Kind(column["kind"]).is_usable,
        }
        for index, column in enumerate(dataset.columns)
    ]
    query = get_search_query(request).casefold()
    context = {
        "dataset": dataset,
        "page": paginate(request, [column for column in columns if query in column["name"].casefold()], 20),
        "kinds": [kind.value for kind in Kind],
        "unusable_columns": [column for column in columns if not column["is_usable"]],
        "missing_fraction": sum(column["missing_fraction"] for column in columns) / len(columns),
        "preview_names": dataset.column_names[: len(dataset.preview[0])] if dataset.preview else [],
        "problems": dataset.problems.select_related("study").exclude(study=None).order_by("-pk")[:10],
        "experiments": dataset.experiments.for_list_view()[:5],
        "imputation_experiment": get_imputation_experiment(dataset),
        **_get_target_context(dataset),
    }
    return render(request, "dashboard/datasets/detail.html", context)


def _get_target_context(dataset: Dataset) -> dict[str, Any]:
    job = dataset.target_job
    arguments, result = (job.arguments, {} if job.error else job.result) if job else ({}, {})
    study_parameters = {"dataset": dataset.pk, **{key: value for key, value in arguments.items() if value}}
    return {
        "target": arguments.get("target") or guess_target(dataset),
        "check": result,
        "leaks": [leak["column"] for leak in result.get("leaks", [])],
        "study_query": urlencode(study_parameters),
    }


@researcher_page
def dataset_reimport(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    form = ReimportForm(dataset, *([request.POST, request.FILES] if request.method == "POST" else []))
    if form.is_valid():
        with add_errors_to(form):
            files, removed_roles = (
                services.select_files(form.cleaned_data),
                form.cleaned_data.get("remove", []),
            )
            services.reimport_dataset(dataset, request.user, form.options, files, removed_roles)
            return redirect("dataset-detail", pk)
    return render(request, "dashboard/datasets/reimport.html", {"dataset": dataset, "form": form})


@researcher_action
def dataset_set_kinds(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    # The fields are keyed by column index, which is valid only for the same table.
    if request.POST.get("table") != dataset.data_hash:
        raise InputError("The table has been read again since you opened this page. Check the kinds again.")
    changed_kinds = {
        column["name"]: kind
        for index, column in enumerate(dataset.columns)
        if (kind := request.POST.get(f"kind-{index}", "")) in list(Kind) and kind != column["kind"]
    }
    if not changed_kinds:
        raise InputError("No kind was changed. Choose another kind for a column first.")
    services.set_column_kinds(dataset, request.user, changed_kinds)
    return redirect("dataset-detail", pk)


@researcher_action
def dataset_check_target(request: HttpRequest, pk: int) -> HttpResponse:
    dataset, form = get_dataset_or_404(request.user, pk), TargetForm(request.POST)
    if not form.is_valid():
        raise InputError("Choose a column as the target.")
    services.start_target_check(dataset, request.user, **form.cleaned_data)
    return redirect("dataset-detail", pk)


@researcher_page
def dataset_download(request: HttpRequest, pk: int, file_format: str) -> HttpResponseBase:
    return download_dataset(get_dataset_or_404(request.user, pk), file_format)


@researcher_page
def dataset_settings(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    form = NameForm(request.POST if request.method == "POST" else None, initial={"name": dataset.name})
    if form.is_valid():
        services.rename_dataset(dataset, form.cleaned_data["name"])
        messages.success(request, "The dataset is renamed.")
        return redirect("dataset-settings", pk)
    context = {
        "dataset": dataset,
        "form": form,
        "collaborators": dataset.shared_with.order_by("username"),
        "is_owner": is_owner(request.user, dataset),
        "dependents": describe_dependents(dataset),
    }
    return render(request, "dashboard/datasets/settings.html", context)


@researcher_action
def dataset_share(request: HttpRequest, pk: int) -> HttpResponse:
    dataset, form = get_dataset_or_404(request.user, pk), NameForm(request.POST)
    if not form.is_valid():
        raise InputError("Enter the researcher's username.")
    names, name = set(dataset.shared_with.values_list("username", flat=True)), form.cleaned_data["name"]
    services.share_dataset(
        dataset, request.user, names - {name} if "remove" in request.POST else names | {name}
    )
    return redirect("dataset-settings", pk)


@researcher_action
def dataset_delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = get_dataset_or_404(request.user, pk)
    services.delete_dataset(dataset, request.user)
    messages.success(request, f"“{dataset.name}” and its files are deleted.")
    return redirect("dataset-list")
