from typing import Any

from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers.payments import PaymentSerializer, SettleSerializer
from crowd.models import Payment
from crowd.services.payments import settle_payment
from models_app.api.serializers.base import validate_request
from models_app.api.views.base import IdFilter, VisibleViewSet


class PaymentFilter(FilterSet):
    study = IdFilter("recruitment__study")

    class Meta:
        model = Payment
        fields = ["state", "kind"]


@extend_schema(tags=["recruiting"])
class PaymentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VisibleViewSet):
    """The ledger."""

    queryset = Payment.objects.select_related("recruitment").order_by("-pk")
    serializer_class = PaymentSerializer
    filterset_class = PaymentFilter

    @extend_schema(request=SettleSerializer)
    @action(detail=True, methods=["post"])
    def settle(self, request: Request, **kwargs: Any) -> Response:
        """Apply one of the payment's `actions`."""
        payment = self.get_object()
        settle_payment(payment, request.user, **validate_request(SettleSerializer, request))
        return Response(self.get_serializer(payment).data)
