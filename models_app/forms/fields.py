from collections.abc import Iterable

from django import forms

from models_app.uploads import TOO_LARGE_MESSAGE
from wixlib.tables.limits import MAX_BYTES


def create_file_field(help_text: str, required: bool = True, label: str | None = None) -> forms.FileField:
    """The widget's data attributes let the browser reject an oversized file before uploading it."""
    widget = forms.FileInput({"data-max-bytes": MAX_BYTES, "data-too-large": TOO_LARGE_MESSAGE})
    return forms.FileField(label=label, help_text=help_text, required=required, widget=widget, max_length=255)


def get_column_choices(names: Iterable[str], blank_label: str = "") -> list[tuple[str, str]]:
    return [*([("", blank_label)] if blank_label else []), *((name, name) for name in names)]
