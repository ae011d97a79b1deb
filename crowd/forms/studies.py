"""Forms for a study's settings, dry run, comparison and import."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.validators import BaseValidator
from django.urls import reverse

from crowd.models import Study
from crowd.models.studies import ALL_COLUMNS_HELP, SETTING_HELP_TEXTS, STUDY_FIELDS
from crowd.validators import LIMITED_FIELDS, find_limit_errors
from models_app.forms.experiments import IMPUTER_LABELS
from models_app.forms.fields import create_file_field, get_column_choices
from models_app.models import Dataset, Problem
from models_app.models.base import MAX_SEED
from models_app.selectors.datasets import count_target_values, get_usable_columns
from models_app.selectors.problems import MODEL_SOURCES
from models_app.services.phis import MAX_SIMULATED_MODELS
from models_app.services.problems import PROBLEM_FIELDS
from wixlib.boosting.choices import DEFAULT_SEARCHES, LEARNERS, SEARCHES
from wixlib.comparison.arms import ARMS, MAX_REPEATS, REPEATS_HELP, ArmSelection
from wixlib.tables import NO_COLUMN
from wixlib.tables.target import MAX_CLASSES

SETTING_LABELS = {
    "positive": "Positive class",
    "ignore": "Columns to ignore",
    "include": "Columns to include",
    "keep_leaks": "Keep all columns that give the target away",
    "imputer": "Imputer",
    "train_rows": "Training rows",
    "pair_count": "Pairs of columns",
    "places": "Workers",
    "plots_per_visit": "Plots for each worker",
    "consent": "Consent text",
    "hide_names": "Hide names from workers",
    "effort_seconds": "Minimum effort, in seconds",
    "effort_edits": "Minimum effort, in edits",
    "stop_at_plateau": "Pause when more drawings stop helping",
    "expiry_minutes": "Idle timeout, in minutes",
}
PROTOCOL_CHOICES = [
    ("adaptive", "Adaptive: guided, in rounds that focus on the model's errors"),
    ("guided", "Guided: informative pairs, ranked axes and a hidden test"),
    ("paper", "Paper: the published method, exactly"),
]


def get_class_choices(dataset: Dataset, target: str) -> list[tuple[str, str]]:
    counts = count_target_values(dataset, target)
    blank_label = "Automatic" if len(counts) <= 2 else f"None: {len(counts)} classes"
    blank_label = "Choose one" if len(counts) > MAX_CLASSES else blank_label
    return [
        ("", blank_label),
        *((value, f"{value[:60]} ({count:,} rows)") for value, count in counts.items()),
    ]


class PairsField(forms.Field):
    """A list of [x, y], edited as one CSV row for each pair."""

    widget = forms.Textarea({"rows": 3})

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        csv.writer(text := io.StringIO()).writerows(value)
        return text.getvalue()

    def to_python(self, value: Any) -> list[list[str]]:
        lines = (self.prepare_value(value) or "").splitlines()
        try:
            return [row for row in csv.reader(map(str.strip, lines), skipinitialspace=True) if row]
        except csv.Error as error:
            raise forms.ValidationError(f"Invalid list of pairs: {error}.") from None


class StudyForm(forms.Form):
    """All settings of a study. `locked` maps those that are disabled to the reason."""

    def __init__(
        self, dataset: Dataset, data: Any, initial: dict[str, Any], locked: Mapping[str, str]
    ) -> None:
        super().__init__(data, initial=initial)
        self.dataset = dataset
        for model, names in ((Problem, PROBLEM_FIELDS), (Study, STUDY_FIELDS)):
            self.fields |= forms.fields_for_model(
                model, names, labels=SETTING_LABELS, help_texts=SETTING_HELP_TEXTS
            )
        self._set_column_choices(is_locked="target" in locked)
        self._set_choices(
            "protocol", PROTOCOL_CHOICES, required=True, widget=forms.RadioSelect, initial="adaptive"
        )
        no_imputer = [] if dataset.filled_by else [("", "None: plot missing values")]
        self._set_choices("imputer", [*no_imputer, *IMPUTER_LABELS.items()], initial=dataset.filled_by)
        self.fields["picked_pairs"] = PairsField(
            label="Hand-picked pairs",
            required=False,
            help_text=f"{SETTING_HELP_TEXTS['picked_pairs']} One on each line, such as: age, income",
        )
        self.fields["name"].required = False
        self.fields["consent"].widget.attrs["rows"] = 5
        stored_errors = find_limit_errors(initial)
        for name, model_field in LIMITED_FIELDS.items():
            # The browser must not block a value that 0.1.0 stored. The service checks the limits of a change.
            if name not in stored_errors:
                limits = [v.limit_value for v in model_field.validators if isinstance(v, BaseValidator)]
                self.fields[name].widget.attrs |= {"min": min(limits), "max": max(limits)}
        for name in locked.keys() & self.fields.keys():  # the Design tab has the others
            self.fields[name].disabled = True
            if name in STUDY_FIELDS:
                self.fields[name].help_text = locked[name]

    def _set_choices(
        self, name: str, choices: Any, field_class: Any = forms.ChoiceField, **kwargs: Any
    ) -> None:
        field = self.fields[name]
        kwargs.setdefault("required", False)
        self.fields[name] = field_class(
            choices=choices, label=field.label, help_text=field.help_text, **kwargs
        )

    def _set_column_choices(self, is_locked: bool) -> None:
        target, positive = self.initial.get("target", ""), self.initial.get("positive", "")
        names = [] if is_locked else self.dataset.column_names
        usable = [] if is_locked else get_usable_columns(self.dataset)
        if is_locked:  # the dataset may have been re-imported with different columns
            targets, classes = get_column_choices([target]), get_column_choices([positive])
        else:
            targets = get_column_choices(names, "" if target in names else "Choose one")
            selected_target = self.data.get("target", target)
            classes = get_class_choices(self.dataset, selected_target) if selected_target in names else []
            if positive and selected_target == target and positive not in dict(classes):
                classes.append((positive, positive))
        classes_url = reverse("study-classes", query={"dataset": self.dataset.pk})
        target_widget = forms.Select({"data-classes-url": classes_url, "data-max-classes": MAX_CLASSES})
        self._set_choices("target", targets, required=True, widget=target_widget)
        self._set_choices("positive", classes)
        for name in ("ignore", "include"):
            choices = get_column_choices(list(dict.fromkeys([*usable, *self.initial.get(name, [])])))
            self._set_choices(name, choices, forms.MultipleChoiceField, widget=forms.CheckboxSelectMultiple)
        for name in ("group_column", "time_column"):
            choices = get_column_choices([*names, self.initial.get(name, "")])
            fixed = {"": "Detect", NO_COLUMN: "None: the rows are independent"}
            self._set_choices(name, list((fixed | dict(choices) | fixed).items()))

    def clean_consent(self) -> str:
        return self.cleaned_data["consent"].replace("\r\n", "\n")

    def clean(self) -> None:
        # Keep the stored order if the set is unchanged, so that it does not count as a change.
        for name in {"ignore", "include"} & self.cleaned_data.keys():
            if set(self.cleaned_data[name]) == set(stored := self.initial.get(name, [])):
                self.cleaned_data[name] = stored


class SimulationForm(forms.Form):
    models = forms.IntegerField(min_value=1, max_value=MAX_SIMULATED_MODELS)


class ComparisonForm(forms.Form):
    drawn_by = forms.ChoiceField(label="Models drawn by", widget=forms.RadioSelect)
    arms = forms.MultipleChoiceField(
        choices=[(arm, f"{arm}: {label}") for arm, label in ARMS.items()],
        widget=forms.CheckboxSelectMultiple,
        help_text="Any drawn arm adds random_boxes as a control.",
    )
    learner = forms.ChoiceField(choices=LEARNERS.items())
    search = forms.ChoiceField(choices=[(name, f"{name}: {label}") for name, label in SEARCHES.items()])
    repeats = forms.IntegerField(min_value=1, max_value=MAX_REPEATS, required=False, help_text=REPEATS_HELP)
    name = forms.CharField(max_length=200, required=False, help_text="Leave it empty for a generated name.")
    seed = forms.IntegerField(
        min_value=0, max_value=MAX_SEED, help_text="The same seed gives the same numbers."
    )

    advanced = ["arms", "learner", "search", "repeats", "name", "seed"]
    advanced_title = "Arms, learner and search"

    def __init__(self, problem: Problem, used_counts: dict[str, int], data: Any) -> None:
        initial = {
            "drawn_by": next(iter(used_counts), ""),
            "arms": ArmSelection.from_names(None, problem.protocol).arms,
            "search": DEFAULT_SEARCHES[problem.protocol],
            "seed": problem.seed,
        }
        super().__init__(data, initial=initial)
        self.fields["drawn_by"].choices = [  # type: ignore[attr-defined]
            (name, f"{MODEL_SOURCES[name].capitalize()} ({count:,} used)")
            for name, count in used_counts.items()
        ]


class ArchiveImportForm(forms.Form):
    file = create_file_field(
        "The zip file from a study's Results page, on this or another installation.", label="Archive"
    )


class ArchiveExportForm(forms.Form):
    all_columns = forms.BooleanField(
        required=False, label="Include unused columns", help_text=ALL_COLUMNS_HELP
    )
