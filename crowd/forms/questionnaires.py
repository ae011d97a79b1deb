"""The form that a participant fills in, built from a study's questions."""

from typing import Any

from django import forms

from crowd.schemas import MAX_TEXT_LENGTH

PLAIN_MESSAGES = {"required": "Please answer this question.", "invalid": "Please check this answer."}


class QuestionnaireForm(forms.Form):
    prefix = "answer"

    def __init__(self, questions: list[dict[str, Any]], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.update({question["name"]: _create_field(question) for question in questions})

    def get_answers(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def get_draft(self) -> dict[str, str]:
        """Return the unvalidated input, truncated and without NUL, which PostgreSQL rejects."""
        return {field.name: (field.data or "").replace("\0", "")[:MAX_TEXT_LENGTH] for field in self}


def _create_field(question: dict[str, Any]) -> forms.Field:
    common = {"label": question["text"], "required": question["required"], "error_messages": PLAIN_MESSAGES}
    options = question.get("options", [])
    match question["type"]:
        case "choice":
            return forms.ChoiceField(
                choices=[(text, text) for text in options], widget=forms.RadioSelect, **common
            )
        case "scale":
            points = range(int(question["minimum"]), int(question["maximum"]) + 1)
            end_labels = dict(zip((points[0], points[-1]), options, strict=False))
            choices = [(point, f"{point} {end_labels.get(point, '')}".strip()) for point in points]
            return forms.TypedChoiceField(choices=choices, coerce=int, widget=forms.RadioSelect, **common)
        case "number":
            return forms.FloatField(
                min_value=question.get("minimum"), max_value=question.get("maximum"), **common
            )
    return forms.CharField(max_length=MAX_TEXT_LENGTH, widget=forms.Textarea({"rows": 4}), **common)
