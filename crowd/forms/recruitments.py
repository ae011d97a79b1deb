from decimal import Decimal
from typing import Any, cast

from django import forms

from crowd.models import Recruitment, Study
from crowd.models.recruitment import DEVICES
from crowd.models.studies import MAX_SLOT_COUNT
from crowd.selectors.recruitments import get_blockable_listings, get_default_pay
from crowd.services.drafts import COMMON_FIELDS, PLATFORM_FIELDS, calculate_default_budget

FIELD_TEXTS = {  # name: (label, help text)
    "places": ("Places", "The number of paid participants."),
    "minutes": ("Estimated minutes", "Including the practice plot. Preview the study to measure it."),
    "reward": ("Reward", "Paid for finishing, regardless of the score."),
    "bonus": ("Bonus per plot", "0 for none."),
    "bonus_bar": (
        "Minimum accuracy for the bonus (%)",
        "On test rows that the accuracy bar never scores, with 30% coverage.",
    ),
    "budget": ("Budget", "The spending limit, including fees. Leave it empty to calculate it."),
    "currency": ("Currency", ""),
    "title": ("Title shown to participants", ""),
    "description": ("Description", "The pay and bonus terms are appended."),
    "countries": ("Countries", "Two-letter codes, such as US, CA, GB. Empty for any country."),
    "min_approval_rate": ("Minimum approval rate (%)", ""),
    "min_approved_hits": ("Minimum approved HITs", "Use 0 to accept a sandbox HIT with a new account."),
    "devices": ("Devices", "Select none for all."),
    "screeners": (
        "Screeners",
        "One per line, under its title on Prolific, such as “Fluent languages: English; French” or "
        "“Age: 18..65”. Empty for everyone.",
    ),
    "blocked_studies": ("Exclude the participants of", ""),
    "filter_set": ("Filter set", "The ID of a filter set saved on Prolific, applied with the screeners."),
    "max_concurrent": ("Simultaneous participants", "The most who can work at once. Empty for no limit."),
    "id_parameter": ("Participant ID parameter", "If links end in ?pid=…, enter pid. Empty if anonymous."),
    "redirect_url": ("Redirect URL", "Opened on finishing, with {code} and {id} filled in. Empty for none."),
}


def create_amount_field(**options: Any) -> forms.DecimalField:
    return forms.DecimalField(min_value=0, max_digits=10, decimal_places=2, **options)


class DraftForm(forms.ModelForm):
    advanced = ("budget", "title", "description", "min_approval_rate", "min_approved_hits", "filter_set")

    devices = forms.MultipleChoiceField(
        choices=[(device, device.capitalize()) for device in DEVICES],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text=FIELD_TEXTS["devices"][1],
    )
    blocked_studies = forms.TypedMultipleChoiceField(
        label=FIELD_TEXTS["blocked_studies"][0],
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )

    class Meta:
        model = Recruitment
        fields = list(FIELD_TEXTS)
        labels = {name: label for name, (label, _) in FIELD_TEXTS.items()}
        help_texts = {name: help_text for name, (_, help_text) in FIELD_TEXTS.items()}
        widgets = {"description": forms.Textarea({"rows": 3}), "screeners": forms.Textarea({"rows": 3})}

    def __init__(self, data: Any, study: Study, empty_draft: Recruitment, user: Any) -> None:
        initial = {"places": study.places, "devices": DEVICES, **get_default_pay(study)}
        if draft := Recruitment.objects.filter(study=study).first():
            initial = forms.model_to_dict(draft, list(FIELD_TEXTS), exclude=["budget"])
            if draft.budget != calculate_default_budget(draft):
                initial["budget"] = draft.budget
        super().__init__(data, initial=initial)
        field_names = (*COMMON_FIELDS, *PLATFORM_FIELDS[empty_draft.platform])
        self.fields = {name: field for name, field in self.fields.items() if name in field_names}
        self.fields["budget"].required = False
        if blocked_field := self.fields.get("blocked_studies"):
            listings = get_blockable_listings(user, empty_draft)
            if choices := list(listings.values_list("recruitment__study", "recruitment__study__name")):
                cast("forms.ChoiceField", blocked_field).choices = choices
            else:
                del self.fields["blocked_studies"]

    def clean_devices(self) -> list[str]:
        return self.cleaned_data["devices"] or list(DEVICES)


class ExtendForm(forms.Form):
    places = forms.IntegerField(label="More places", min_value=0, max_value=MAX_SLOT_COUNT)
    extra_budget = create_amount_field(
        label="Extra budget", required=False, help_text="In addition to the maximum cost of the new places."
    )

    def clean_extra_budget(self) -> Decimal:
        return self.cleaned_data["extra_budget"] or Decimal(0)


class ConfirmBudgetForm(forms.Form):
    confirm_budget = create_amount_field()
