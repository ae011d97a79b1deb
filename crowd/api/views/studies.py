from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers import studies as serializers
from crowd.api.serializers.studies import StudySerializer
from crowd.api.serializers.study_results import ProgressSerializer
from crowd.drawing.tokens import get_visit_path
from crowd.filters import StudyFilter
from crowd.models import Study
from crowd.selectors.conditions import get_rule_excluded_numbers
from crowd.selectors.progress import get_study_progress
from crowd.services.archives.jobs import download_archive, start_export, start_import
from crowd.services.comparisons import start_study_comparison
from crowd.services.studies import create_study, delete_simulated_models, delete_study, update_study
from crowd.services.study_states import change_study_state
from crowd.services.visits import create_preview
from models_app.api.serializers.base import validate_request
from models_app.api.serializers.jobs import JobSerializer
from models_app.api.views.base import FILE_RESPONSES, VisibleViewSet, create_accepted_response
from models_app.api.views.experiments import EXPERIMENT_ACCEPTED, create_experiment_response
from models_app.api.views.jobs import create_job_response
from models_app.downloads import download_drawings
from models_app.selectors.problems import MODEL_SOURCES
from models_app.services.phis import start_simulation

JOB_RESPONSES = {202: JobSerializer}


class StudyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Studies: a dataset and a target, the plots selected for them, and a link for workers."""

    queryset = Study.objects.with_problem().order_by("-pk")
    filterset_class = StudyFilter

    def get_queryset(self) -> Any:
        studies: Any = super().get_queryset()
        return studies.with_model_counts() if self.action == "list" else studies

    def get_serializer_class(self) -> Any:
        return serializers.StudySummarySerializer if self.action == "list" else StudySerializer

    def create_study_response(self, study: Study, is_preparing: bool = False) -> Response:
        data = self.get_serializer(study).data
        return (
            create_accepted_response(self.request, data, study.problem.job_id or 0)
            if is_preparing
            else Response(data)
        )

    def change_state(self) -> Response:
        study = self.get_object()
        change_study_state(study, self.request.user, self.action)
        return self.create_study_response(study)

    @extend_schema(request=serializers.NewStudySerializer, responses={202: StudySerializer})
    def create(self, request: Request) -> Response:
        """Create a draft study. It can open once the job has selected its plots."""
        values = validate_request(serializers.NewStudySerializer, request)
        return self.create_study_response(create_study(owner=request.user, **values), is_preparing=True)

    @extend_schema(
        request=serializers.StudyChangeSerializer, responses={200: StudySerializer, 202: StudySerializer}
    )
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change settings that are not `locked`. Returns 202 if the plots must be selected again."""
        study, values = self.get_object(), validate_request(serializers.StudyChangeSerializer, request)
        return self.create_study_response(study, is_preparing=update_study(study, request.user, **values))

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a study and its models. Returns 409 if it is open or has payments or experiments."""
        delete_study(self.get_object(), request.user)
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def open(self, request: Request, pk: str) -> Response:
        """Admit workers."""
        return self.change_state()

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, pk: str) -> Response:
        """Stop admitting workers until the study is opened again. Started visits may finish."""
        return self.change_state()

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Stop admitting workers permanently. Started visits may finish."""
        return self.change_state()

    @extend_schema(request=serializers.PreviewRequestSerializer, responses=serializers.PreviewSerializer)
    @action(detail=True, methods=["post"])
    def preview(self, request: Request, pk: str) -> Response:
        """Get a link that shows the study as a worker sees it."""
        study, values = self.get_object(), validate_request(serializers.PreviewRequestSerializer, request)
        visit = create_preview(study, values["condition"])
        return Response({"url": request.build_absolute_uri(get_visit_path(visit))})

    @extend_schema(request=serializers.SimulationSerializer, responses=JOB_RESPONSES)
    @action(detail=True, methods=["post"])
    def simulate(self, request: Request, pk: str) -> Response:
        """Start a dry run, which adds simulated models."""
        study, values = self.get_object(), validate_request(serializers.SimulationSerializer, request)
        return create_job_response(
            request, start_simulation(study.problem, request.user, values.get("models"))
        )

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="clear-simulated")
    def clear_simulated(self, request: Request, pk: str) -> Response:
        """Delete the dry run's models. Experiments keep their own copies."""
        study = self.get_object()
        delete_simulated_models(study)
        return self.create_study_response(study)

    @extend_schema(request=serializers.ComparisonSerializer, responses=EXPERIMENT_ACCEPTED)
    @action(detail=True, methods=["post"])
    def compare(self, request: Request, pk: str) -> Response:
        """Start an experiment that compares the drawn features with the raw columns."""
        study, values = self.get_object(), validate_request(serializers.ComparisonSerializer, request)
        return create_experiment_response(request, start_study_comparison(study, request.user, **values))

    @extend_schema(responses=ProgressSerializer)
    @action(detail=True)
    def progress(self, request: Request, pk: str) -> Response:
        """The worker funnel, the model counts, the median time per plot and the hourly pay."""
        return Response(ProgressSerializer(get_study_progress(self.get_object())).data)

    @extend_schema(
        parameters=[OpenApiParameter("drawn_by", enum=list(MODEL_SOURCES))], responses=FILE_RESPONSES
    )
    @action(detail=True)
    def drawings(self, request: Request, pk: str) -> StreamingHttpResponse:
        """The used models, as a file for BoxFeatures. `drawn_by` has the same default as in a comparison."""
        study = self.get_object()
        drawn_by = request.query_params.get("drawn_by")
        return download_drawings(study.problem, drawn_by, study.name, get_rule_excluded_numbers(study))

    @extend_schema(responses=FILE_RESPONSES)
    @action(detail=True)
    def archive(self, request: Request, pk: str) -> StreamingHttpResponse:
        """The most recent archive."""
        return download_archive(self.get_object())

    @extend_schema(request=serializers.ArchiveExportSerializer, responses=JOB_RESPONSES)
    @archive.mapping.post
    def export_archive(self, request: Request, pk: str) -> Response:
        """Export the study's current state to an archive."""
        study, values = self.get_object(), validate_request(serializers.ArchiveExportSerializer, request)
        return create_job_response(request, start_export(study, request.user, **values))

    @extend_schema(request=serializers.ArchiveUploadSerializer, responses=JOB_RESPONSES)
    @action(detail=False, methods=["post"], url_path="import", parser_classes=[MultiPartParser])
    def import_archive(self, request: Request) -> Response:
        """Create a dataset and a study from an archive. The job's result has the `study_id`."""
        file = validate_request(serializers.ArchiveUploadSerializer, request)["file"]
        return create_job_response(request, start_import(file, request.user))
