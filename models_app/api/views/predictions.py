from django.http import StreamingHttpResponse
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from models_app.api.serializers.base import validate_request
from models_app.api.serializers.predictions import NewRowsSerializer, PredictionSerializer
from models_app.api.views.base import FILE_RESPONSES, IdFilter, VisibleViewSet, create_accepted_response
from models_app.downloads import download_prediction
from models_app.models import Prediction
from models_app.services.datasets import select_read_options
from models_app.services.predictions import start_prediction


class PredictionFilter(filters.FilterSet):
    experiment = IdFilter("experiment_id")


class PredictionViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """Predictions for uploaded files."""

    queryset = Prediction.objects.order_by("-pk")
    serializer_class = PredictionSerializer
    filterset_class = PredictionFilter
    parser_classes = [MultiPartParser]

    @extend_schema(request=NewRowsSerializer, responses={202: PredictionSerializer})
    def create(self, request: Request) -> Response:
        """Predict every row of a file with a finished experiment's predictor."""
        data = validate_request(NewRowsSerializer, request)
        prediction = start_prediction(
            data["experiment"], request.user, data["file"], select_read_options(data), data["threshold"]
        )
        return create_accepted_response(request, self.get_serializer(prediction).data, prediction.job_id)

    @extend_schema(responses=FILE_RESPONSES)
    @action(detail=True)
    def download(self, request: Request, pk: str) -> StreamingHttpResponse:
        """Download the predictions: one line per input row, in order."""
        return download_prediction(self.get_object())
