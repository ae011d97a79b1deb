from typing import Any

from django_filters import BooleanFilter, FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers.submissions import ReviewSerializer, SubmissionSerializer
from crowd.models import Submission
from crowd.models.participants import SubmissionQuerySet
from crowd.services.reviews import review_submission
from models_app.api.serializers.base import validate_request
from models_app.api.views.base import IdFilter, VisibleViewSet


class SubmissionFilter(FilterSet):
    study = IdFilter("recruitment__study")
    in_review = BooleanFilter(method="filter_in_review")

    class Meta:
        model = Submission
        fields = ["status"]

    def filter_in_review(self, queryset: SubmissionQuerySet, name: str, value: bool) -> SubmissionQuerySet:
        return queryset.in_review(value)


@extend_schema(tags=["recruiting"])
class SubmissionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Submissions imported from a platform."""

    queryset = Submission.objects.select_related("recruitment").order_by("-pk")
    serializer_class = SubmissionSerializer
    filterset_class = SubmissionFilter

    @extend_schema(request=ReviewSerializer)
    @action(detail=True, methods=["post"])
    def review(self, request: Request, **kwargs: Any) -> Response:
        """Approve or reject a submission that is in review, or ask the participant to return it."""
        submission = self.get_object()
        review_submission(submission, request.user, **validate_request(ReviewSerializer, request))
        return Response(self.get_serializer(submission).data)
