"""Endpoints for pairs, models and participants. Each has a list under its study and a detail URL."""

from functools import cached_property
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowd.api.serializers import study_results as serializers
from crowd.api.serializers.study_results import ExclusionSerializer
from crowd.filters import ModelFilter, VisitFilter, select_visits
from crowd.models import Study
from crowd.selectors import drawings
from crowd.selectors.progress import count_models_by_pair
from crowd.selectors.skills import get_skills
from crowd.selectors.studies import get_study_or_404
from crowd.services import exclusions
from models_app.api.serializers.base import validate_request
from models_app.api.views.base import VisibleViewSet
from models_app.selectors.agreement import get_agreement
from models_app.selectors.problems import get_example_view

STUDY_ID = OpenApiParameter("id", int, "path", description="The study's id.")


@extend_schema(parameters=[STUDY_ID])
class StudyChildListView(generics.ListAPIView):
    @cached_property
    def study(self) -> Study:
        return get_study_or_404(self.request.user, self.kwargs["pk"])

    def get_queryset(self) -> Any:
        return self.queryset if getattr(self, "swagger_fake_view", False) else self.get_study_queryset()

    def get_study_queryset(self) -> Any:
        raise NotImplementedError


class PairListView(StudyChildListView):
    """The study's column pairs by rank, then those of each round, with their model counts."""

    queryset = drawings.STUDY_PAIRS
    serializer_class = serializers.PairSerializer

    def get_study_queryset(self) -> Any:
        return self.study.problem.pairs.select_related("round")

    def paginate_queryset(self, queryset: Any) -> Any:
        pairs = super().paginate_queryset(queryset)
        self.counts_by_pair = count_models_by_pair(self.study.problem, pairs or ())
        return pairs

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "counts_by_pair": getattr(self, "counts_by_pair", {})}


class PhiListView(StudyChildListView):
    """The study's accepted drawings, newest first."""

    queryset = drawings.STUDY_MODELS
    serializer_class = serializers.PhiSerializer
    filterset_class = ModelFilter

    def get_study_queryset(self) -> Any:
        return drawings.get_study_models(self.study)


class ParticipantListView(StudyChildListView):
    """The study's visits, newest first, without platform IDs."""

    queryset = drawings.PARTICIPANT_VISITS
    serializer_class = serializers.ParticipantVisitSerializer
    filterset_class = VisitFilter

    def get_study_queryset(self) -> Any:
        return drawings.get_participant_visits(self.study)

    def paginate_queryset(self, queryset: Any) -> Any:
        visits = super().paginate_queryset(queryset)
        self.skills = get_skills(visits or ())
        return visits

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "skills": getattr(self, "skills", {})}


@extend_schema(parameters=[STUDY_ID], responses=serializers.BulkResultSerializer)
class BulkExcludeView(APIView):
    @extend_schema(request=serializers.BulkExclusionSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Exclude the listed workers, or all who have a flag. Pay is unaffected."""
        study = get_study_or_404(request.user, pk)
        values = validate_request(serializers.BulkExclusionSerializer, request)
        reason = values.pop("reason")
        return Response({"count": exclusions.exclude_participants(select_visits(study, **values), reason)})


@extend_schema(parameters=[STUDY_ID], responses=serializers.BulkResultSerializer)
class BulkRestoreView(APIView):
    @extend_schema(request=serializers.VisitSelectionSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Undo the researcher's exclusion of the listed workers, or of all who have a flag."""
        study = get_study_or_404(request.user, pk)
        visits = select_visits(study, **validate_request(serializers.VisitSelectionSerializer, request))
        return Response({"count": exclusions.restore_participants(visits)})


class PairViewSet(VisibleViewSet):
    queryset = drawings.STUDY_PAIRS
    serializer_class = serializers.PairPlotSerializer

    def retrieve(self, request: Request, pk: str) -> Response:
        """A pair's plot, and the agreement of its used models."""
        pair = self.get_object()
        people, simulated = (get_agreement(pair.problem, [pair], flag)[pair.pk] for flag in (False, True))
        return Response(
            {"id": pair.pk, "plot": get_example_view(pair), "people": people, "simulated": simulated}
        )


class PhiViewSet(mixins.RetrieveModelMixin, VisibleViewSet):
    """One drawing, with its plot and its edit history."""

    queryset = drawings.STUDY_MODELS
    serializer_class = serializers.PhiDetailSerializer

    @extend_schema(request=ExclusionSerializer)
    @action(detail=True, methods=["post"])
    def exclude(self, request: Request, pk: str) -> Response:
        """Exclude the model from later comparisons and downloads."""
        exclusions.exclude_model(self.get_object(), **validate_request(ExclusionSerializer, request))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        """Undo the model's exclusion."""
        exclusions.restore_model(self.get_object())
        return self.retrieve(request)


class ParticipantViewSet(mixins.RetrieveModelMixin, VisibleViewSet):
    """One worker's visit to a study."""

    queryset = drawings.PARTICIPANT_VISITS
    serializer_class = serializers.ParticipantVisitSerializer

    @extend_schema(request=ExclusionSerializer)
    @action(detail=True, methods=["post"])
    def exclude(self, request: Request, pk: str) -> Response:
        """Exclude every model of this worker, including later ones. Pay is unaffected."""
        exclusions.exclude_participant(self.get_object(), **validate_request(ExclusionSerializer, request))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, pk: str) -> Response:
        """Undo the worker's exclusion. Individually excluded models stay excluded."""
        exclusions.restore_participant(self.get_object())
        return self.retrieve(request)
