"""Endpoints of the expert mode. The dashboard's editor calls them too."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers import expert_drawings as serializers
from crowd.api.serializers.drawing import LiveScoreSerializer
from crowd.api.serializers.expert_drawings import ExpertDrawingSerializer
from crowd.api.views.studies import JOB_RESPONSES
from crowd.api.views.study_results import StudyChildListView
from crowd.models import Study
from crowd.services.drawing_imports import delete_imported_drawings, start_drawings_import
from models_app.api.serializers.base import validate_request
from models_app.api.views.base import VisibleViewSet
from models_app.api.views.jobs import create_job_response
from models_app.models import ExpertDrawing
from models_app.selectors.expert_drawings import describe_plot, get_plot, get_scorecard
from models_app.services.expert_drawings import delete_drawing, save_drawing
from wixlib.boxes.board import score_boxes


def _validate_query(serializer_class: Any, request: Request) -> dict[str, Any]:
    serializer = serializer_class(data=request.query_params)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


class ExpertViewSet(VisibleViewSet):
    queryset = Study.objects.with_problem()

    @extend_schema(
        parameters=[serializers.ExpertPlotQuerySerializer], responses=serializers.ExpertPlotSerializer
    )
    @action(detail=True, url_path="expert-plot")
    def expert_plot(self, request: Request, pk: str) -> Response:
        """A plot for the researcher to draw on. It has no validation row and no held-out row."""
        problem, values = (
            self.get_object().problem,
            _validate_query(serializers.ExpertPlotQuerySerializer, request),
        )
        errors_only = values.pop("errors_only")
        return Response(describe_plot(problem, get_plot(problem, **values), errors_only))

    @extend_schema(request=serializers.ExpertScoreRequestSerializer, responses=LiveScoreSerializer)
    @action(detail=True, methods=["post"], url_path="expert-score")
    def expert_score(self, request: Request, pk: str) -> Response:
        """Score boxes on the rows that the researcher draws on, without saving them."""
        problem = self.get_object().problem
        values = validate_request(serializers.ExpertScoreRequestSerializer, request)
        boxes = values.pop("boxes")
        return Response(score_boxes(get_plot(problem, **values).task, boxes))

    @extend_schema(responses=serializers.ExpertScorecardSerializer)
    @action(detail=True)
    def scorecard(self, request: Request, pk: str) -> Response:
        """The scorecard of the researcher's drawings, and its validation score."""
        return Response(serializers.ExpertScorecardSerializer(get_scorecard(self.get_object().problem)).data)

    @extend_schema(request=serializers.DrawingsUploadSerializer, responses=JOB_RESPONSES)
    @action(detail=True, methods=["post"], url_path="import-drawings", parser_classes=[MultiPartParser])
    def import_drawings(self, request: Request, pk: str) -> Response:
        """Import a drawings file. The job's result has the `imported_count`."""
        study, values = self.get_object(), validate_request(serializers.DrawingsUploadSerializer, request)
        return create_job_response(request, start_drawings_import(study, request.user, values["file"]))

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"], url_path="clear-imported")
    def clear_imported(self, request: Request, pk: str) -> Response:
        """Delete the imported drawings. Experiments keep their own copies."""
        delete_imported_drawings(self.get_object())
        return Response(status=204)


class ExpertDrawingListView(StudyChildListView):
    """The drawings that the researcher made or imported, oldest first."""

    queryset = ExpertDrawing.objects.all()
    serializer_class = ExpertDrawingSerializer
    filterset_fields = ["source"]

    def get_study_queryset(self) -> Any:
        return self.study.problem.expert_drawings.all()

    @extend_schema(request=serializers.NewExpertDrawingSerializer, responses={201: ExpertDrawingSerializer})
    def post(self, request: Request, pk: str) -> Response:
        """Save a drawing as the researcher's."""
        problem, values = (
            self.study.problem,
            validate_request(serializers.NewExpertDrawingSerializer, request),
        )
        return Response(self.get_serializer(save_drawing(problem, **values)).data, status=201)


class ExpertDrawingViewSet(mixins.RetrieveModelMixin, VisibleViewSet):
    """One drawing that the researcher made or imported."""

    queryset = ExpertDrawing.objects.select_related("problem")
    serializer_class = ExpertDrawingSerializer

    @extend_schema(request=serializers.ExpertBoxesSerializer)
    def update(self, request: Request, pk: str) -> Response:
        """Replace the boxes. A nested drawing keeps the region that it was drawn in."""
        drawing, values = self.get_object(), validate_request(serializers.ExpertBoxesSerializer, request)
        return Response(self.get_serializer(save_drawing(drawing.problem, drawing=drawing.pk, **values)).data)

    @extend_schema(parameters=[serializers.ExpertDeletionSerializer])
    def destroy(self, request: Request, pk: str) -> Response:
        """Remove the drawing. Returns 409 if others are nested in it, unless `nested` is true."""
        delete_drawing(self.get_object(), **_validate_query(serializers.ExpertDeletionSerializer, request))
        return Response(status=204)
