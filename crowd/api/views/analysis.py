from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers import analysis as serializers
from crowd.models import Study
from crowd.selectors.conditions import get_condition_analysis
from crowd.services.planning import PlanOptionsSchema, get_plan, start_planning
from models_app.api.serializers.base import validate_request
from models_app.api.serializers.jobs import JobSerializer
from models_app.api.views.base import VisibleViewSet
from models_app.api.views.jobs import create_job_response


class StudyAnalysisViewSet(VisibleViewSet):
    """The comparison of a study's conditions, and its power plan."""

    queryset = Study.objects.with_problem()

    @extend_schema(
        parameters=[serializers.ConditionQuerySerializer], responses=serializers.ConditionAnalysisSerializer
    )
    @action(detail=True)
    def conditions(self, request: Request, pk: str) -> Response:
        """Compare the conditions by skill, with the participant as the unit."""
        study, query = self.get_object(), serializers.ConditionQuerySerializer(data=request.query_params)
        query.is_valid(raise_exception=True)
        analysis = get_condition_analysis(study, **query.validated_data)
        return Response(serializers.ConditionAnalysisSerializer(analysis).data)

    @extend_schema(responses=serializers.PlanSerializer)
    @action(detail=True)
    def plan(self, request: Request, pk: str) -> Response:
        """The most recent power plan. It rests on simulated drawers."""
        return Response(serializers.PlanSerializer(get_plan(self.get_object())).data)

    @extend_schema(request=PlanOptionsSchema, responses={202: JobSerializer})
    @plan.mapping.post
    def create_plan(self, request: Request, pk: str) -> Response:
        """Estimate the power and cost by number of workers, from a dry run that stores no model."""
        study, values = self.get_object(), validate_request(PlanOptionsSchema, request)
        return create_job_response(request, start_planning(study, request.user, **values))
