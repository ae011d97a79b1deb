from decimal import Decimal
from typing import Any

from django import forms
from django.http import QueryDict

from crowd.services.planning import TESTS, PlanOptionsSchema


class PlanForm(forms.Form):
    """`start_planning` validates the ranges."""

    against = forms.ChoiceField(label="Detect a difference", choices=TESTS)
    difference = forms.FloatField(label="Of at least", required=False)
    power = forms.FloatField(label="With power")
    reward = forms.DecimalField()
    bonus = forms.DecimalField()
    fee_percent = forms.DecimalField(label="Platform fee (%)")

    def __init__(self, data: QueryDict | None, initial: dict[str, Any]) -> None:
        fee_percent = f"{Decimal(initial['fee_percent']).normalize():f}"  # stored with trailing zeros
        super().__init__(data, initial=initial | {"fee_percent": fee_percent})
        for name, field in PlanOptionsSchema().fields.items():
            if name != "against":
                self.fields[name].help_text = field.help_text or ""
