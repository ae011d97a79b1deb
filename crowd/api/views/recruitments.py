from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from crowd.api.serializers.payments import CodeLookupSerializer, CodesSerializer
from crowd.api.serializers.recruitments import (
    ExtendSerializer,
    LaunchSerializer,
    RecruitmentDraftSerializer,
    RecruitmentSerializer,
)
from crowd.models import Recruitment, Study
from crowd.selectors.payments import build_payment_sheet, look_up_codes
from crowd.selectors.recruitments import get_study_link
from crowd.services import drafts, platform_ids
from crowd.services import recruitments as services
from crowd.services.payments import mark_codes_paid, retry_failed_payments
from models_app.api.serializers.base import validate_request
from models_app.api.views.base import FILE_RESPONSES, VisibleViewSet
from models_app.downloads import create_download_response

ACCEPTED_RESPONSES = {202: RecruitmentSerializer}


@extend_schema(tags=["recruiting"])
class RecruitmentViewSet(VisibleViewSet):
    queryset = Study.objects.all()
    serializer_class = RecruitmentSerializer

    def get_recruitment(self) -> Recruitment:
        return get_object_or_404(Recruitment, study=self.get_object())

    def serialize_recruitment(self) -> Any:
        return self.get_serializer(self.get_recruitment()).data

    def create_accepted_response(self) -> Response:
        """Reconciliation completes the request, and the recruitment itself reports its progress."""
        data = self.serialize_recruitment()
        return Response(data, status=202, headers={"Location": data["status_url"]})

    @action(detail=True)
    def recruitment(self, request: Request, **kwargs: Any) -> Response:
        """Get the recruitment's settings, maximum cost and spending."""
        return Response(self.serialize_recruitment())

    @extend_schema(request=RecruitmentDraftSerializer)
    @recruitment.mapping.put
    def save_draft(self, request: Request, **kwargs: Any) -> Response:
        """Set the platform and the pay, and get the cost. This spends nothing."""
        study = self.get_object()
        drafts.save_draft(study, request.user, **validate_request(RecruitmentDraftSerializer, request))
        return Response(self.serialize_recruitment())

    @extend_schema(request=LaunchSerializer, responses=ACCEPTED_RESPONSES)
    @action(detail=True, methods=["post"], url_path="recruitment/launch")
    def launch(self, request: Request, **kwargs: Any) -> Response:
        """Open the study and publish it on the platform."""
        draft, values = self.get_recruitment(), validate_request(LaunchSerializer, request)
        services.launch_recruitment(draft, request.user, link=get_study_link(request, draft.study), **values)
        return self.create_accepted_response()

    @extend_schema(request=ExtendSerializer, responses=ACCEPTED_RESPONSES)
    @action(detail=True, methods=["post"], url_path="recruitment/extend")
    def extend(self, request: Request, **kwargs: Any) -> Response:
        """Add places or budget. If `confirm_budget` is wrong, the 409 response states the new budget."""
        recruitment, values = self.get_recruitment(), validate_request(ExtendSerializer, request)
        services.extend_recruitment(recruitment, request.user, **values)
        return self.create_accepted_response()

    @extend_schema(request=None, responses=ACCEPTED_RESPONSES)
    @action(detail=True, methods=["post"], url_path="recruitment/check")
    def check(self, request: Request, **kwargs: Any) -> Response:
        """Reconcile with the platform now, ahead of the periodic task."""
        services.request_reconciliation(self.get_recruitment(), request.user)
        return self.create_accepted_response()

    @extend_schema(request=None, responses=ACCEPTED_RESPONSES)
    @action(detail=True, methods=["post"], url_path="recruitment/retry")
    def retry_payments(self, request: Request, **kwargs: Any) -> Response:
        """Retry every payment that the platform refused."""
        retry_failed_payments(self.get_recruitment(), request.user)
        return self.create_accepted_response()

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="recruitment/erase-ids")
    def erase_ids(self, request: Request, **kwargs: Any) -> Response:
        """Erase the platform IDs of a study that is closed and paid."""
        platform_ids.erase_platform_ids(self.get_recruitment(), request.user)
        return Response(self.serialize_recruitment())

    @extend_schema(responses=FILE_RESPONSES)
    @action(detail=True, url_path="recruitment/demographics")
    def demographics(self, request: Request, **kwargs: Any) -> HttpResponseBase:
        """Download Prolific's demographic export as a CSV file, with participant numbers for its IDs."""
        recruitment = self.get_recruitment()
        content = platform_ids.export_demographics(recruitment, request.user)
        return create_download_response(content, "demographics.csv", prefix=recruitment.study.name)

    @extend_schema(request=CodesSerializer, responses=CodeLookupSerializer)
    @action(detail=True, methods=["post"])
    def codes(self, request: Request, **kwargs: Any) -> Response:
        """Check completion codes."""
        study, values = self.get_object(), validate_request(CodesSerializer, request)
        paid_count = mark_codes_paid(study, request.user, values["codes"]) if values["mark_paid"] else 0
        lookup = {"results": look_up_codes(study, values["codes"]), "marked_paid": paid_count}
        return Response(CodeLookupSerializer(lookup).data)

    @extend_schema(
        parameters=[OpenApiParameter("ids", bool, description="Add platform IDs.")], responses=FILE_RESPONSES
    )
    @action(detail=True, url_path="payment-sheet")
    def payment_sheet(self, request: Request, **kwargs: Any) -> HttpResponseBase:
        """Download a CSV file with one row per participant."""
        study, include_ids = self.get_object(), request.query_params.get("ids") == "true"
        content = build_payment_sheet(study, request.user, include_ids)
        return create_download_response(content, "payments.csv", prefix=study.name)
