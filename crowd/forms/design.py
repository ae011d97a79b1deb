"""Forms for a study's experimental design. `update_study` validates what they produce."""

from typing import Any

from django import forms
from django.http import QueryDict

from crowd import schemas
from crowd.models import Study
from crowd.models.studies import SETTING_HELP_TEXTS
from crowd.selectors.studies import get_studies
from wixlib.tables import Kind


class ItemForm(forms.Form):
    """One item of a JSON list. Empty inputs are omitted from it."""

    schema: type[schemas.StrictSchema]

    def get_values(self) -> dict[str, Any]:
        values = self.cleaned_data.items()
        return {key: value for key, value in values if key != "DELETE" and value not in (None, "", [])}

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        item = self.schema(data=self.get_values())
        if not item.is_valid():
            raise forms.ValidationError(dict(item.errors))
        self.item = item.validated_data
        return self.cleaned_data


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class ConditionForm(ItemForm):
    schema = schemas.ConditionSchema
    name = forms.CharField(help_text="Workers never see it.")
    hide_names = forms.NullBooleanField(
        label="Column names",
        required=False,
        widget=forms.Select(choices=[("", "As in the study"), (False, "Shown"), (True, "Hidden")]),
    )
    shown_points = forms.IntegerField(required=False, help_text="Empty: as in the study.")
    instructions = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 2}), help_text="Empty: as in the study."
    )
    omit_instructions = forms.BooleanField(label="If empty, show no instructions", required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["omit_instructions"].initial = self.initial.get("instructions") == ""

    def get_values(self) -> dict[str, Any]:
        values = super().get_values()
        if values.pop("omit_instructions"):
            values.setdefault("instructions", "")
        return values


class QuestionForm(ItemForm):
    schema = schemas.QuestionSchema
    text = forms.CharField(label="Question", widget=forms.Textarea({"rows": 1}))
    name = forms.CharField(help_text="Identifies it in exports, such as “age”.")
    stage = forms.ChoiceField(label="Asked", choices=schemas.QUESTION_STAGES, initial="before")
    type = forms.ChoiceField(choices=schemas.QUESTION_TYPES, initial="choice")
    options = LinesField(
        required=False, help_text="One per line: a choice's options, or a scale's two end labels."
    )
    minimum = forms.FloatField(required=False, help_text="Of a number, or of a scale (default 1).")
    maximum = forms.FloatField(required=False, help_text="Of a number, or of a scale (default 5).")
    required = forms.BooleanField(label="Required", required=False)


class ItemFormSet(forms.BaseFormSet):
    def get_items(self) -> list[dict[str, Any]]:
        return [form.item for form in self if hasattr(form, "item") and form not in self.deleted_forms]


class ExcludedStudiesForm(forms.Form):
    """The one design setting that the first visit does not lock."""

    def __init__(self, study: Study, user: Any, data: QueryDict | None = None) -> None:
        super().__init__(data, initial=vars(study))
        choices = dict(get_studies(user).exclude(pk=study.pk).values_list("pk", "name"))
        self.unlisted_ids = [pk for pk in study.excluded_studies if pk not in choices]
        self.fields["excluded_studies"] = forms.TypedMultipleChoiceField(
            label="Exclude workers who took part in",
            choices=choices,
            coerce=int,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text=SETTING_HELP_TEXTS["excluded_studies"],
        )

    def clean_excluded_studies(self) -> list[int]:
        """Keep the studies that a colleague excluded and this user cannot see."""
        return [*self.cleaned_data["excluded_studies"], *self.unlisted_ids]


class DesignForm(ExcludedStudiesForm):
    """The text settings, an input per described column, and the two formsets."""

    def __init__(self, study: Study, user: Any, data: QueryDict | None = None) -> None:
        super().__init__(study, user, data)
        self.fields |= forms.fields_for_model(
            Study,
            ["instructions", "data_description", "shown_points", "debrief", "attention_plots"],
            help_texts=SETTING_HELP_TEXTS,
            widgets=dict.fromkeys(
                ["instructions", "data_description", "debrief"], forms.Textarea({"rows": 3})
            ),
        )
        self.fields["attention_plots"].required = False
        self.fields["exclusion_rules"] = forms.MultipleChoiceField(
            choices=schemas.Flag.choices,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text=SETTING_HELP_TEXTS["exclusion_rules"],
        )
        usable = [
            column["name"] for column in study.problem.dataset.columns if Kind(column["kind"]).is_usable
        ]
        names = list(dict.fromkeys([*study.column_descriptions, *usable]))[: schemas.MAX_COLUMN_DESCRIPTIONS]
        self.column_names = {f"column_{index}": name for index, name in enumerate(names)}
        for key, name in self.column_names.items():
            self.fields[key] = forms.CharField(
                label=name, required=False, initial=study.column_descriptions.get(name)
            )
        self.conditions = _create_formset(ConditionForm, "conditions", study, data, schemas.MAX_CONDITIONS)
        self.questions = _create_formset(QuestionForm, "questions", study, data, schemas.MAX_QUESTIONS)

    @property
    def column_fields(self) -> list[forms.BoundField]:
        return [self[key] for key in self.column_names]

    def clean(self) -> dict[str, Any]:
        if not all([self.conditions.is_valid(), self.questions.is_valid()]):
            raise forms.ValidationError("Correct the marked conditions or questions.")
        values = dict(self.cleaned_data)
        descriptions = {name: values.pop(key, "") for key, name in self.column_names.items()}
        return values | {
            "column_descriptions": {name: text for name, text in descriptions.items() if text},
            "attention_plots": values.get("attention_plots") or 0,
            "conditions": self.conditions.get_items(),
            "questions": self.questions.get_items(),
        }


def _create_formset(form: type[ItemForm], name: str, study: Study, data: QueryDict | None, limit: int) -> Any:
    formset = forms.formset_factory(
        form, ItemFormSet, extra=0, can_delete=True, max_num=limit, absolute_max=2 * limit
    )
    return formset(data, initial=getattr(study, name), prefix=name)
