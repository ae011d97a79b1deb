from django import forms

from crowd.forms.recruitments import create_amount_field
from crowd.models import Submission
from crowd.selectors.payments import MAX_CODES_TEXT_LENGTH
from crowd.services.reviews import MAX_FEEDBACK_LENGTH


class CodesForm(forms.Form):
    codes = forms.CharField(
        max_length=MAX_CODES_TEXT_LENGTH,
        widget=forms.Textarea({"rows": 8, "spellcheck": "false"}),
        help_text="Case, spaces and other text are ignored.",
    )


class ConfirmCostForm(forms.Form):
    confirm_cost = create_amount_field(required=False)


class ReviewForm(ConfirmCostForm):
    decision = forms.ChoiceField(choices=Submission.Decision)
    feedback = forms.CharField(required=False, max_length=MAX_FEEDBACK_LENGTH)
    rejection_category = forms.ChoiceField(choices=Submission.RejectionCategory, required=False)
