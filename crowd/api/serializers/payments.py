from typing import Any

from rest_framework import serializers

from crowd.models import Payment, Recruitment
from crowd.selectors.payments import MAX_CODES_TEXT_LENGTH, Verdict


def create_total_field(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(max_digits=None, decimal_places=2, **options)


class PaymentSerializer(serializers.ModelSerializer):
    study = serializers.IntegerField(source="recruitment.study_id", read_only=True)
    currency = serializers.CharField(source="recruitment.currency", read_only=True)
    mode = serializers.ChoiceField(Recruitment.Mode.choices, source="recruitment.mode", read_only=True)
    attempts = serializers.IntegerField(source="attempt_count", read_only=True)
    actions = serializers.ListField(child=serializers.CharField(), source="allowed_actions", read_only=True)

    class Meta:
        model = Payment
        fields = read_only_fields = [
            *("id", "key", "study", "visit", "submission", "kind", "amount", "fee", "currency", "mode"),
            *("state", "note", "attempts", "created_at", "paid_at", "actions"),
        ]


class SettleSerializer(serializers.Serializer):
    action = serializers.ChoiceField(Payment.Action.choices)


class CodesSerializer(serializers.Serializer):
    codes = serializers.CharField(max_length=MAX_CODES_TEXT_LENGTH, help_text="One per line.")
    mark_paid = serializers.BooleanField(default=False, help_text="Mark the valid codes as paid.")


class CodeResultSerializer(serializers.Serializer):
    text = serializers.CharField()
    verdict = serializers.ChoiceField(Verdict.choices)
    code = serializers.CharField(allow_null=True)
    visit = serializers.IntegerField(source="visit_id", allow_null=True)
    owed = create_total_field()


class CodeLookupSerializer(serializers.Serializer):
    results = CodeResultSerializer(many=True)
    marked_paid = serializers.IntegerField()
