"""A study's Results tab: comparisons, the drawings file, and archive export and import."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from crowd.forms.studies import ArchiveExportForm, ArchiveImportForm, ComparisonForm
from crowd.selectors.conditions import get_rule_excluded_numbers
from crowd.selectors.progress import count_used_models
from crowd.selectors.quality import count_flags
from crowd.selectors.studies import get_study_or_404
from crowd.services.archives.jobs import download_archive, start_export, start_import
from crowd.services.comparisons import start_study_comparison
from crowd.views.gallery import render_study_page
from models_app.downloads import download_drawings
from models_app.views.base import add_errors_to, researcher_action, researcher_page


@researcher_page
def study_results(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    problem = study.problem
    used_counts = count_used_models(problem)
    form = ComparisonForm(problem, used_counts, request.POST if request.method == "POST" else None)
    if request.GET.get("drawn_by") in used_counts:
        form.initial["drawn_by"] = request.GET["drawn_by"]
    if form.is_valid():
        with add_errors_to(form):
            experiment = start_study_comparison(study, request.user, **form.cleaned_data)
            return redirect("experiment-detail", experiment.pk)
    experiments = problem.experiments.for_list_view()[:25]
    return render_study_page(
        request,
        study,
        "results",
        form=form,
        used_counts=used_counts,
        experiments=experiments,
        flag_counts=count_flags(study),
        export_form=ArchiveExportForm(),
    )


@researcher_page
def drawings_download(request: HttpRequest, pk: int) -> HttpResponseBase:
    study = get_study_or_404(request.user, pk)
    return download_drawings(
        study.problem, request.GET.get("drawn_by"), study.name, get_rule_excluded_numbers(study)
    )


@researcher_action
def archive_export(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_study_or_404(request.user, pk), ArchiveExportForm(request.POST)
    start_export(study, request.user, all_columns=form.is_valid() and form.cleaned_data["all_columns"])
    return redirect("study-results", pk)


@researcher_page
def archive_download(request: HttpRequest, pk: int) -> HttpResponseBase:
    return download_archive(get_study_or_404(request.user, pk))


@researcher_page
def archive_import(request: HttpRequest) -> HttpResponse:
    form = ArchiveImportForm(request.POST, request.FILES) if request.method == "POST" else ArchiveImportForm()
    if form.is_valid():
        return redirect("job-detail", start_import(form.cleaned_data["file"], request.user).pk)
    return render(request, "studies/import.html", {"form": form})
