from django import forms

from models_app.forms.fields import create_file_field


def _create_number_field() -> forms.IntegerField:
    return forms.IntegerField(min_value=1, max_value=2**63 - 1, required=False)


class PlotQueryForm(forms.Form):
    """The query string of the Draw tab."""

    x = forms.CharField(required=False, strip=False, empty_value=None)
    y = forms.CharField(required=False, strip=False, empty_value=None)
    parent = _create_number_field()
    box = _create_number_field()
    drawing = _create_number_field()
    errors_only = forms.BooleanField(required=False)


class DrawingsImportForm(forms.Form):
    file = create_file_field(
        "From a study's Results page, from the notebook widget, or written by hand.", label="Drawings file"
    )
