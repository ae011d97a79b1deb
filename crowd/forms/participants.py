"""The Workers tab's bulk action."""

from django import forms

from crowd.filters import VISIT_FLAGS


class IdListField(forms.Field):
    widget = forms.MultipleHiddenInput

    def to_python(self, value: list[str] | None) -> list[int]:
        return [forms.IntegerField(min_value=1, max_value=2**63 - 1).clean(item) for item in value or ()]


class BulkExclusionForm(forms.Form):
    workers = IdListField(required=False)
    flag = forms.ChoiceField(choices=[(name, name) for name in VISIT_FLAGS], required=False)
