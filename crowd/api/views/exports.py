"""Endpoints for a study's tidy exports."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowd.api.views.study_results import STUDY_ID
from crowd.downloads import EXPORT_FILENAMES, ExportOptions, download_export
from crowd.selectors.exports.flow import get_participant_flow
from crowd.selectors.exports.methods import write_methods
from crowd.selectors.studies import get_study_or_404
from models_app.api.views.base import FILE_RESPONSES

EXPORT_FIELDS: dict[str, serializers.Field] = {
    "methods": serializers.CharField(),
    "flow": serializers.ListField(child=serializers.DictField(), help_text="The rows of flow.csv."),
    "downloads": serializers.DictField(child=serializers.URLField()),
}


class ExportIndexView(APIView):
    @extend_schema(
        operation_id="studies_export_index",
        parameters=[STUDY_ID],
        responses=inline_serializer("StudyExport", EXPORT_FIELDS),
    )
    def get(self, request: Request, pk: int) -> Response:
        """The methods paragraph, the participant flow, and the URL of every exported file."""
        study = get_study_or_404(request.user, pk)
        flow = get_participant_flow(study)
        downloads = {name: request.build_absolute_uri(name) for name in EXPORT_FILENAMES}
        methods = write_methods(study, flow)
        return Response({"methods": methods, "flow": list(flow.generate_rows()), "downloads": downloads})


class ExportFileView(APIView):
    @extend_schema(
        parameters=[
            STUDY_ID,
            OpenApiParameter("export_name", str, "path", enum=EXPORT_FILENAMES),
            ExportOptions,
        ],
        responses=FILE_RESPONSES,
    )
    def get(self, request: Request, pk: int, export_name: str) -> StreamingHttpResponse:
        """Download a tidy table. None has a platform ID or a completion code."""
        return download_export(get_study_or_404(request.user, pk), export_name, request.query_params)
