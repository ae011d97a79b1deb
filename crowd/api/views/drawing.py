"""The drawing API, which the task page calls with a visit token."""

from functools import cache, partial
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from crowd.api.authentication import VisitThrottle, VisitTokenAuthentication
from crowd.api.responses import BodyHandler, DrawingRenderer, RepeatableResponse
from crowd.api.serializers.drawing import (
    DrawingRevisionSerializer,
    DrawingSerializer,
    GiveUpTaskSerializer,
    LiveScoreSerializer,
    SaveEditsSerializer,
    ScreenSerializer,
    SubmitTaskSerializer,
)
from crowd.drawing.score_counts import is_last_in_batch
from crowd.models import Visit
from crowd.selectors.screens import get_cached_task, get_practice_task, get_screen
from crowd.selectors.visits import find_visit
from crowd.services import drawing_tasks
from models_app.group_commit import group_commits
from wixlib.boxes import Task
from wixlib.boxes.board import score_boxes


def get_visit_or_404(request: Request) -> Visit:
    if visit := find_visit(str(request.auth)):
        return visit
    raise NotFound("This visit no longer exists.")


@cache
def get_shared_serializer(serializer_class: type[Serializer]) -> Serializer:
    """Building a serializer's fields costs more than running them, and `run_validation` is stateless."""
    return serializer_class()


def validate_body(body: Any, serializer_class: type[Serializer]) -> dict[str, Any]:
    return get_shared_serializer(serializer_class).run_validation(body)


def score_body(sample: Task, body: Any) -> dict[str, Any]:
    """Bypasses DrawingSerializer, which would cost more than the scoring. The task validates the boxes."""
    boxes: Any = body.get("boxes") if isinstance(body, dict) else None
    return score_boxes(sample, boxes)


class ParticipantAPIView(APIView):
    authentication_classes = [VisitTokenAuthentication]
    permission_classes = []
    renderer_classes = [DrawingRenderer]
    throttle_classes = [VisitThrottle]

    @property
    def default_response_headers(self) -> dict[str, str]:
        return super().default_response_headers | {"Cache-Control": "no-store"}


class ScreenView(ParticipantAPIView):
    @extend_schema(operation_id="draw_screen", responses=ScreenSerializer)
    def get(self, request: Request) -> Response:
        """Get the current screen: the practice plot, the open task with its saved drawing, or the ending."""
        return Response(get_screen(get_visit_or_404(request)))


class BeginView(ParticipantAPIView):
    @extend_schema(operation_id="draw_begin", request=None, responses=ScreenSerializer)
    def post(self, request: Request) -> Response:
        """End the practice and open the first task."""
        visit = get_visit_or_404(request)
        drawing_tasks.assign_first_task(visit)
        return Response(get_screen(visit))


class PracticeScoreView(ParticipantAPIView):
    @extend_schema(
        operation_id="draw_practice_score", request=DrawingSerializer, responses=LiveScoreSerializer
    )
    def post(self, request: Request) -> Response:
        """Score boxes on the practice plot."""
        sample = get_practice_task(get_visit_or_404(request))
        return Response(score_body(sample, request.data))


class ScoreView(ParticipantAPIView):
    @extend_schema(operation_id="draw_score", request=DrawingSerializer, responses=LiveScoreSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Score boxes on the task's validation rows. Only the number of requests is stored."""
        visit_key = str(request.auth)
        task, sample = get_cached_task(visit_key, pk)

        def score_drawing(body: Any) -> dict[str, Any]:
            score = score_body(sample, body)
            drawing_tasks.count_score_request(task)
            return score

        needs_database = partial(is_last_in_batch, (visit_key, pk))
        return RepeatableResponse(request, BodyHandler(visit_key, score_drawing, needs_database))


class SaveView(ParticipantAPIView):
    @extend_schema(operation_id="draw_save", request=SaveEditsSerializer, responses=DrawingRevisionSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Save edits. Idempotent. Returns 409 if another editor has saved since `base`."""
        visit_key = str(request.auth)

        def save_drawing(body: Any) -> dict[str, Any]:
            values = validate_body(body, SaveEditsSerializer)
            return {"revision": drawing_tasks.save_edits(visit_key, pk, **values)}

        with group_commits():  # a resent save writes nothing, but its first attempt may not be durable yet
            return RepeatableResponse(request, BodyHandler(visit_key, save_drawing))


class SubmitView(ParticipantAPIView):
    @extend_schema(operation_id="draw_submit", request=SubmitTaskSerializer, responses=ScreenSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Submit the saved drawing. Idempotent. Returns 409 if it does not pass or `revision` is stale."""
        values = validate_body(request.data, SubmitTaskSerializer)
        return Response(drawing_tasks.submit_task(str(request.auth), pk, **values))


class GiveUpView(ParticipantAPIView):
    @extend_schema(operation_id="draw_give_up", request=GiveUpTaskSerializer, responses=ScreenSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Swap the task, or skip it if no swap is left. Returns 409 before the study's minimum effort."""
        values = validate_body(request.data, GiveUpTaskSerializer)
        return Response(drawing_tasks.give_up_task(str(request.auth), pk, **values))
