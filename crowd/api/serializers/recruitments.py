from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from crowd.api.serializers.payments import create_total_field
from crowd.models import Listing, Recruitment
from crowd.models.recruitment import DEVICES
from crowd.models.studies import MAX_SLOT_COUNT
from crowd.selectors.payments import get_median_hourly_rate, get_spending
from crowd.selectors.recruitments import get_underpayment_message
from crowd.services.drafts import COMMON_FIELDS, PLATFORM_FIELDS

ALL_PLATFORM_FIELDS = sorted({name for names in PLATFORM_FIELDS.values() for name in names})


def create_amount_field(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(max_digits=10, decimal_places=2, min_value=Decimal(0), **options)


class CostSerializer(serializers.Serializer):
    rewards = create_total_field()
    bonuses = create_total_field()
    fees = create_total_field()
    hourly = create_total_field(source="hourly_rate")
    hourly_with_bonus = create_total_field(source="max_hourly_rate")
    total = create_total_field()


class SpendingSerializer(serializers.Serializer):
    paid = create_total_field()
    owed = create_total_field()
    set_aside = create_total_field(source="reserved")
    free = create_total_field(source="available")
    unfunded = create_total_field()
    workers_paid = serializers.IntegerField(source="paid_participant_count")


class ListingSerializer(serializers.ModelSerializer):
    places_on_offer = serializers.IntegerField(source="offered_slot_count", read_only=True)

    class Meta:
        model = Listing
        fields = read_only_fields = [
            "remote_id",
            "places",
            "state",
            "read_at",
            "remote_status",
            "availability",
            "places_on_offer",
        ]


class AudienceSerializer(serializers.ModelSerializer):
    devices = serializers.ListField(child=serializers.ChoiceField(DEVICES), required=False)
    blocked_studies = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="Studies whose participants are excluded."
    )


class RecruitmentSerializer(AudienceSerializer):
    underpayment = serializers.SerializerMethodField(help_text="A warning, if pay is under the minimum.")
    trouble = serializers.CharField(source="last_error", read_only=True)
    terms = serializers.ListField(child=serializers.CharField(), read_only=True)
    cost = serializers.SerializerMethodField(help_text="The maximum cost of all places.")
    spending = serializers.SerializerMethodField()
    actual_hourly = serializers.SerializerMethodField()
    listings = ListingSerializer(many=True, read_only=True)
    status_url = serializers.HyperlinkedIdentityField(
        "api-study-recruitment", lookup_field="study_id", lookup_url_kwarg="pk"
    )

    class Meta:
        model = Recruitment
        fields = read_only_fields = [
            *("study", "platform", "mode", *COMMON_FIELDS, *ALL_PLATFORM_FIELDS, "balance", "link"),
            *("trouble", "launched_at", "checked_at", "settled_at", "erased_at"),
            *("eligible_count", "platform_cost", "median_seconds", "underpayment"),
            *("terms", "cost", "spending", "actual_hourly", "listings", "status_url"),
        ]

    @extend_schema_field(CostSerializer)
    def get_cost(self, recruitment: Recruitment) -> Any:
        return CostSerializer(recruitment.calculate_cost(recruitment.places)).data

    @extend_schema_field(SpendingSerializer)
    def get_spending(self, recruitment: Recruitment) -> Any:
        return SpendingSerializer(get_spending(recruitment)).data

    def get_underpayment(self, recruitment: Recruitment) -> str:
        return get_underpayment_message(recruitment)

    def get_actual_hourly(self, recruitment: Recruitment) -> float | None:
        return get_median_hourly_rate(recruitment)


class RecruitmentDraftSerializer(AudienceSerializer):
    class Meta:
        model = Recruitment
        fields = ["platform", *COMMON_FIELDS, *ALL_PLATFORM_FIELDS]
        extra_kwargs = {"places": {"required": False}, "budget": {"required": False}}

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        platform = values["platform"]
        if unsupported := set(values) & set(ALL_PLATFORM_FIELDS) - set(PLATFORM_FIELDS[platform]):
            message = f"Platform {platform} does not support this field."
            raise serializers.ValidationError(dict.fromkeys(unsupported, message))
        return values


class LaunchSerializer(serializers.Serializer):
    confirm_budget = create_amount_field(help_text="The total budget, repeated to confirm the spending.")


class ExtendSerializer(LaunchSerializer):
    places = serializers.IntegerField(min_value=0, max_value=MAX_SLOT_COUNT, default=0)
    extra_budget = create_amount_field(default=Decimal(0))
