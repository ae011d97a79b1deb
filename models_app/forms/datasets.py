from typing import Any

from django import forms

from models_app.forms.fields import create_file_field
from models_app.models import Dataset
from models_app.models.experiments import MAX_THRESHOLD_LENGTH
from models_app.services.datasets import EXTRA_FILE_HELP, MAX_SKIP_ROWS, READ_OPTION_HELP, select_read_options
from models_app.services.predictions import THRESHOLD_HELP

AUTO_CHOICE = ("", "Detect")
BOOLEAN_CHOICES = [AUTO_CHOICE, ("True", "Yes"), ("False", "No")]
FILE_FORMATS_HELP = "CSV, TSV, Excel, Parquet, ARFF, R, SAS, SPSS or Stata; plain, zipped, gz or bz2."
TOKEN_FIELDS = ("missing", "not_missing")


class TokenListField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(max_length=1000, widget=forms.Textarea({"rows": 2}))

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value


class ReadOptionsForm(forms.Form):
    header = forms.NullBooleanField(widget=forms.Select(choices=BOOLEAN_CHOICES))
    separator = forms.CharField(max_length=10, strip=False)
    decimal = forms.ChoiceField(choices=[AUTO_CHOICE, (".", "Point: 1.5"), (",", "Comma: 1,5")])
    day_first = forms.NullBooleanField(widget=forms.Select(choices=BOOLEAN_CHOICES))
    encoding = forms.CharField(max_length=40)
    sheet = forms.CharField(max_length=255)
    skip_rows = forms.IntegerField(min_value=0, max_value=MAX_SKIP_ROWS)
    missing = TokenListField()
    not_missing = TokenListField()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, help_text in READ_OPTION_HELP.items():
            self.fields[name].help_text, self.fields[name].required = help_text, False
        for name in TOKEN_FIELDS:
            self.fields[name].help_text += " One per line."

    @property
    def options(self) -> dict[str, Any]:
        return select_read_options(self.cleaned_data)


class ExtraFilesForm(ReadOptionsForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for role, help_text in EXTRA_FILE_HELP.items():
            self.fields[role] = create_file_field(help_text, required=False)


class UploadForm(ExtraFilesForm):
    file = create_file_field(FILE_FORMATS_HELP, label="Table")
    name = forms.CharField(max_length=200, required=False, help_text="Defaults to the file's name.")

    advanced = [*EXTRA_FILE_HELP, *READ_OPTION_HELP]
    advanced_title = "A test file, a separate target, Mulan labels, or read options"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.order_fields(["file", "name", *self.advanced])


class ReimportForm(ExtraFilesForm):
    remove = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)

    advanced = [*EXTRA_FILE_HELP, "remove"]
    advanced_title = "Add, replace or remove a test, target or labels file"

    def __init__(self, dataset: Dataset, *args: Any) -> None:
        options = dataset.job.arguments.get("options", {}) if dataset.job else dataset.options
        super().__init__(*args, initial=options)
        if dataset.job and dataset.job.error_field in READ_OPTION_HELP:
            self.fields[dataset.job.error_field].widget.attrs["class"] = "highlighted"
        roles = [role for role in EXTRA_FILE_HELP if role in dataset.uploads]
        choices = [(role, f"{dataset.uploads[role]['name']} ({role.replace('_', ' ')})") for role in roles]
        self.fields["remove"].choices = choices  # type: ignore[attr-defined]
        if not roles:
            del self.fields["remove"]


class PredictionForm(ReadOptionsForm):
    file = create_file_field(FILE_FORMATS_HELP, label="New rows")
    threshold = forms.CharField(max_length=MAX_THRESHOLD_LENGTH, required=False, help_text=THRESHOLD_HELP)

    advanced = list(READ_OPTION_HELP)
    advanced_title = "Read options"


class NameForm(forms.Form):
    name = forms.CharField(max_length=200)


class TargetForm(forms.Form):
    target = forms.CharField(strip=False)
    positive = forms.CharField(strip=False, required=False)
