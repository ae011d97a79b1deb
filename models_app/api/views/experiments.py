from typing import Any

from django.http import StreamingHttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from models_app.api.serializers.base import validate_request
from models_app.api.serializers.experiments import (
    ExperimentSerializer,
    ExperimentSummarySerializer,
    ImputationSerializer,
    MultiLabelSerializer,
)
from models_app.api.serializers.predictions import PredictedSerializer, RowsSerializer
from models_app.api.views.base import FILE_RESPONSES, IdFilter, VisibleViewSet, create_accepted_response
from models_app.api.views.datasets import DATASET_ACCEPTED, create_dataset_response
from models_app.downloads import download_experiment_file
from models_app.models import Experiment, Job
from models_app.services import experiments as services
from models_app.services.datasets import create_filled_copy
from models_app.services.predictions import predict_rows

EXPERIMENT_ACCEPTED = {202: ExperimentSerializer}


def create_experiment_response(request: Request, experiment: Experiment) -> Response:
    data = ExperimentSerializer(experiment, context={"request": request}).data
    return create_accepted_response(request, data, experiment.job_id)


class ExperimentFilter(filters.FilterSet):
    name = filters.CharFilter(lookup_expr="icontains", max_length=200)
    kind = filters.ChoiceFilter(choices=Experiment.Kind.choices)
    state = filters.ChoiceFilter("job__state", choices=Job.State.choices)
    dataset = IdFilter("dataset_id")
    study = IdFilter("problem__study__id")


class ExperimentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Experiments of all three kinds. Start a comparison from its study. Cancel or retry through the job."""

    queryset = Experiment.objects.select_related("job", "owner")
    filterset_class = ExperimentFilter

    def get_queryset(self) -> Any:
        queryset: Any = super().get_queryset()
        return queryset.for_list_view() if self.action == "list" else queryset

    def get_serializer_class(self) -> Any:
        return ExperimentSummarySerializer if self.action == "list" else ExperimentSerializer

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete an experiment, its files and its predictions."""
        services.delete_experiment(self.get_object(), request.user)
        return Response(status=204)

    @extend_schema(request=ImputationSerializer, responses=EXPERIMENT_ACCEPTED)
    @action(detail=False, methods=["post"])
    def imputation(self, request: Request) -> Response:
        """Compare imputers on hidden cells, and fill the table's missing values."""
        data = validate_request(ImputationSerializer, request)
        return create_experiment_response(request, services.start_imputation(owner=request.user, **data))

    @extend_schema(request=MultiLabelSerializer, responses=EXPERIMENT_ACCEPTED)
    @action(detail=False, methods=["post"])
    def multilabel(self, request: Request) -> Response:
        """Tune multi-label learners by cross-validation, and blend them."""
        data = validate_request(MultiLabelSerializer, request)
        return create_experiment_response(request, services.start_multilabel(owner=request.user, **data))

    @extend_schema(request=None, responses=EXPERIMENT_ACCEPTED)
    @action(detail=True, methods=["post"])
    def rerun(self, request: Request, pk: str) -> Response:
        """Start a new experiment on the same inputs."""
        return create_experiment_response(request, services.rerun_experiment(self.get_object(), request.user))

    @extend_schema(request=None, responses=DATASET_ACCEPTED)
    @action(detail=True, methods=["post"], url_path="save-filled")
    def save_filled(self, request: Request, pk: str) -> Response:
        """Save an imputation experiment's filled table as a dataset."""
        return create_dataset_response(request, create_filled_copy(self.get_object(), request.user))

    @extend_schema(request=RowsSerializer, responses=PredictedSerializer)
    @action(detail=True, methods=["post"])
    def predict(self, request: Request, pk: str) -> Response:
        """Predict a few rows synchronously. For a file, post to /predictions/."""
        experiment, data = self.get_object(), validate_request(RowsSerializer, request)
        return Response({"predictions": predict_rows(experiment, data["rows"], data["threshold"])})

    @extend_schema(parameters=[OpenApiParameter("file", location="path")], responses=FILE_RESPONSES)
    @action(detail=True, url_path="files/(?P<file>[^/]+)")
    def file(self, request: Request, pk: str, file: str) -> StreamingHttpResponse:
        """Download one of the files in the experiment's `downloads`."""
        return download_experiment_file(self.get_object(), file)
