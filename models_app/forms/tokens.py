from typing import Any

from django import forms

from models_app.models import ApiToken


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Where you will use it, such as “laptop notebook”.")

    def __init__(self, owner: Any, data: Any = None) -> None:
        super().__init__(data)
        self.owner = owner

    def clean_name(self) -> str:
        """Reloading the page that shows a secret repeats its POST, which must not issue a second token."""
        name = self.cleaned_data["name"]
        if ApiToken.objects.filter(owner=self.owner, name=name).exists():
            raise forms.ValidationError(
                "You already have a token with this name. Revoke it, or choose another."
            )
        return name
