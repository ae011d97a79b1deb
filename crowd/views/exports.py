"""A study's tidy tables, participant flow and methods paragraph."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from crowd.downloads import TABLE_DESCRIPTIONS, download_export
from crowd.selectors.exports.flow import get_participant_flow
from crowd.selectors.exports.methods import write_methods
from crowd.selectors.studies import get_study_or_404
from crowd.views.gallery import render_study_page
from models_app.views.base import researcher_page


@researcher_page
def show_exports(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    flow = get_participant_flow(study)
    context = {
        "tables": TABLE_DESCRIPTIONS,
        "flow": flow.build_table(),
        "methods": write_methods(study, flow),
    }
    return render_study_page(request, study, "results", "exports", **context)


@researcher_page
def download_export_file(request: HttpRequest, pk: int, export_name: str) -> HttpResponseBase:
    return download_export(get_study_or_404(request.user, pk), export_name, request.GET)
