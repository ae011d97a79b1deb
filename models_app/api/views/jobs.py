from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from models_app.api.serializers.jobs import JobSerializer
from models_app.api.views.base import IdFilter, VisibleViewSet, create_accepted_response
from models_app.jobs.states import cancel_job, retry_job
from models_app.models import Job


def create_job_response(request: Request, job: Job) -> Response:
    return create_accepted_response(request, JobSerializer(job, context={"request": request}).data, job)


class JobFilter(filters.FilterSet):
    state = filters.ChoiceFilter(choices=Job.State.choices)
    kind = filters.CharFilter()
    dataset = IdFilter("dataset_id")


class JobViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Background jobs. Poll a job until its state is done, failed or cancelled."""

    queryset = Job.objects.order_by("-pk")
    serializer_class = JobSerializer
    filterset_class = JobFilter

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        """Stop a queued or running job."""
        cancel_job(job := self.get_object())
        return Response(self.get_serializer(job).data)

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        """Resume a failed or cancelled job. Its completed steps are kept."""
        retry_job(job := self.get_object())
        return create_job_response(request, job)
