from typing import Any

from django.db import transaction
from django.http import StreamingHttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from models_app.api.defaults import LimitedJSONParser
from models_app.api.serializers import datasets as serializers
from models_app.api.serializers.base import validate_request
from models_app.api.serializers.jobs import JobSerializer
from models_app.api.views.base import FILE_RESPONSES, VisibleViewSet, create_accepted_response
from models_app.api.views.jobs import create_job_response
from models_app.downloads import download_dataset
from models_app.models import Dataset
from models_app.services import datasets as services

DATASET_ACCEPTED = {202: serializers.DatasetSerializer}


def create_dataset_response(request: Request, dataset: Dataset) -> Response:
    data = serializers.DatasetSerializer(dataset, context={"request": request}).data
    return create_accepted_response(request, data, dataset.job_id)


class DatasetFilter(filters.FilterSet):
    name = filters.CharFilter(lookup_expr="icontains", max_length=200)
    owner = filters.CharFilter("owner__username")


class DatasetViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Uploaded tables. Sharing one shares its studies and experiments."""

    queryset = Dataset.objects.select_related("job", "owner")
    filterset_class = DatasetFilter
    parser_classes = [LimitedJSONParser, MultiPartParser]

    def get_queryset(self) -> Any:
        queryset: Any = super().get_queryset()
        return queryset.for_list_view() if self.action == "list" else queryset

    def get_serializer_class(self) -> Any:
        return (
            serializers.DatasetSummarySerializer if self.action == "list" else serializers.DatasetSerializer
        )

    @extend_schema(request={"multipart/form-data": serializers.UploadSerializer}, responses=DATASET_ACCEPTED)
    def create(self, request: Request) -> Response:
        """Upload a table. Omitted read options are detected from the file."""
        data = validate_request(serializers.UploadSerializer, request)
        files, options = services.select_files(data), services.select_read_options(data)
        dataset = services.upload_dataset(request.user, files, name=data.get("name", ""), options=options)
        return create_dataset_response(request, dataset)

    @extend_schema(request={"application/json": serializers.DatasetChangeSerializer})
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename a dataset, or set whom it is shared with."""
        dataset, data = self.get_object(), validate_request(serializers.DatasetChangeSerializer, request)
        with transaction.atomic():
            if "shared_with" in data:
                services.share_dataset(dataset, request.user, data["shared_with"])
            if "name" in data:
                services.rename_dataset(dataset, data["name"])
        return Response(self.get_serializer(dataset).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Delete a dataset and its files. Fails while it has studies, experiments or filled copies."""
        services.delete_dataset(self.get_object(), request.user)
        return Response(status=204)

    @extend_schema(request=serializers.ReadAgainSerializer, responses=DATASET_ACCEPTED)
    @action(detail=True, methods=["post"])
    def read(self, request: Request, pk: str) -> Response:
        """Read the uploaded file again. These read options replace the earlier ones."""
        dataset, data = self.get_object(), validate_request(serializers.ReadAgainSerializer, request)
        files, options = services.select_files(data), services.select_read_options(data)
        services.reimport_dataset(dataset, request.user, options, files, data.get("remove", []))
        return create_dataset_response(request, dataset)

    @extend_schema(request={"application/json": serializers.KindsSerializer}, responses=DATASET_ACCEPTED)
    @action(detail=True, methods=["post"])
    def kinds(self, request: Request, pk: str) -> Response:
        """Correct the kinds of some columns."""
        dataset, data = self.get_object(), validate_request(serializers.KindsSerializer, request)
        services.set_column_kinds(dataset, request.user, data["kinds"])
        return create_dataset_response(request, dataset)

    @extend_schema(request={"application/json": serializers.TargetSerializer}, responses={202: JobSerializer})
    @action(detail=True, methods=["post"], url_path="check-target")
    def check_target(self, request: Request, pk: str) -> Response:
        """Count a column's classes and find the columns that leak it. The job's result holds both."""
        dataset, data = self.get_object(), validate_request(serializers.TargetSerializer, request)
        return create_job_response(request, services.start_target_check(dataset, request.user, **data))

    @extend_schema(
        parameters=[OpenApiParameter("form", enum=["csv", "parquet"], default="csv")],
        responses=FILE_RESPONSES,
    )
    @action(detail=True)
    def download(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download the imported table."""
        return download_dataset(self.get_object(), request.query_params.get("form", "csv"))
