from typing import Any

from django import forms

from models_app.forms.fields import get_column_choices
from models_app.models import Dataset, Experiment
from models_app.models.base import MAX_SEED
from models_app.selectors.datasets import get_usable_columns
from models_app.services.experiments import (
    MULTILABEL_METRICS,
    replace_experiment,
    start_imputation,
    start_multilabel,
)
from wixlib.impute import METHODS
from wixlib.impute.methods import MAX_IMPUTATIONS
from wixlib.multilabel import IMPUTERS, LEARNERS, is_label_value
from wixlib.tables import NO_COLUMN, Kind

IMPUTER_LABELS = {
    "mixed": "mixed: numbers and categories, from all columns",
    "gaussian": "gaussian: numbers, from all numeric columns",
    "correlation": "correlation: a curve on the most correlated column",
    "error": "error: the curve that fits best",
    "error_cv": "error_cv: the curve that cross-validates best",
    "surface": "surface: the best surface on two columns",
}

QUESTION_FIELDS = ("group_column", "time_column", "include")  # settle ambiguous evidence about the split


class CheckboxListField(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple


class ExperimentForm(forms.Form):
    group_column = forms.ChoiceField(
        required=False,
        help_text="Rows that share its value, such as a subject's, stay on one side of a split.",
    )
    time_column = forms.ChoiceField(required=False, help_text="The latest rows are held out.")
    include = CheckboxListField(label="Columns to keep even if they give the target away", required=False)
    ignore = CheckboxListField(label="Columns to leave out", required=False)
    name = forms.CharField(max_length=200, required=False, help_text="Defaults to a descriptive name.")
    seed = forms.IntegerField(
        min_value=0, max_value=MAX_SEED, initial=0, help_text="The same seed gives the same numbers."
    )

    def __init__(self, dataset: Dataset, data: Any) -> None:
        super().__init__(data)
        self.dataset = dataset
        self.order_fields([name for name in self.fields if name not in ExperimentForm.base_fields])
        for field in ("group_column", "time_column"):
            self.set_column_choices(field, [NO_COLUMN, *dataset.column_names], "Detect")
        for field in ("include", "ignore"):
            self.set_column_choices(field, get_usable_columns(dataset))

    def set_column_choices(self, field: str, names: list[str], blank_label: str = "") -> None:
        self.fields[field].choices = get_column_choices(names, blank_label)  # type: ignore[attr-defined]

    def start_experiment(self, user: Any) -> Experiment:
        raise NotImplementedError


class QuestionForm(ExperimentForm):
    """The one field that the experiment's job stopped for."""

    def __init__(self, experiment: Experiment, field: str, data: Any) -> None:
        super().__init__(experiment.dataset, data)
        self.experiment, self.fields = experiment, {field: self.fields[field]}
        self.fields[field].required, self.initial[field] = True, experiment.parameters.get(field)
        if field != "include":
            self.set_column_choices(field, [NO_COLUMN, *self.dataset.column_names], "Select")

    def start_experiment(self, user: Any) -> Experiment:
        return replace_experiment(self.experiment, user, **self.cleaned_data)


class ImputationForm(ExperimentForm):
    method = forms.ChoiceField(
        label="Fill the table by",
        choices=[(method, IMPUTER_LABELS[method]) for method in METHODS],
        help_text="You can download the filled table, or save it as a dataset.",
    )
    target = forms.ChoiceField(
        required=False,
        help_text="The column that you will predict later. It is neither read nor filled, and a learner is "
        "scored on it. Until you name one, no column that could be a class label predicts a fill.",
    )
    no_target = forms.BooleanField(label="There is no target: let every column predict fills", required=False)
    imputations = forms.IntegerField(
        label="Multiple imputations",
        min_value=2,
        max_value=MAX_IMPUTATIONS,
        required=False,
        help_text="Also draw this many tables from the posterior, for standard errors and intervals.",
    )
    hide = forms.IntegerField(label="Known cells to hide, in percent", min_value=1, max_value=90, initial=10)
    others = CheckboxListField(
        choices=get_column_choices(METHODS),
        label="Compare with",
        initial=list(METHODS),
        required=False,
        help_text="The column mean and KNNImputer are always compared.",
    )
    iterative = forms.BooleanField(
        label="Also compare with IterativeImputer (slow on wide tables)", required=False
    )
    column = forms.ChoiceField(
        label="Column to plot", required=False, help_text="The column for the curve and surface figures."
    )

    advanced = [
        "imputations",
        "others",
        "iterative",
        "column",
        "group_column",
        "time_column",
        "include",
        "ignore",
        "name",
        "seed",
    ]

    def __init__(self, dataset: Dataset, data: Any) -> None:
        super().__init__(dataset, data)
        numeric_columns = [column["name"] for column in dataset.columns if Kind(column["kind"]).is_numeric]
        self.set_column_choices("target", dataset.column_names, "Not named")
        self.set_column_choices("column", numeric_columns, "Automatic")
        self.initial["target"] = dataset.target_job and dataset.target_job.arguments["target"]

    def start_experiment(self, user: Any) -> Experiment:
        data = dict(self.cleaned_data)
        methods = list(dict.fromkeys([data.pop("method"), *data.pop("others")]))
        data["hide"] /= 100
        return start_imputation(self.dataset, user, methods=methods, **data)


class MultiLabelForm(ExperimentForm):
    labels = CheckboxListField(
        label="Label columns", help_text="Columns of 0 and 1, or no and yes, are listed."
    )
    scope = forms.ChoiceField(
        label="What to run",
        choices=[
            ("auto", "AutoBlend only: fast, and selects its own members"),
            ("all", "Every learner's grid and every blend: much slower"),
        ],
        initial="auto",
        widget=forms.RadioSelect,
    )
    optimize = forms.ChoiceField(label="Metric to optimize", choices=MULTILABEL_METRICS.items())
    learners = CheckboxListField(choices=LEARNERS.items(), label="Or run only these", required=False)
    imputers = CheckboxListField(
        choices=IMPUTERS.items(), required=False, help_text="Fitted inside each fold. Automatic by default."
    )

    advanced = ["learners", "imputers", "group_column", "time_column", "include", "ignore", "name", "seed"]

    def __init__(self, dataset: Dataset, data: Any) -> None:
        super().__init__(dataset, data)
        declared_labels = set(dataset.labels)
        label_columns = [
            column["name"]
            for column in dataset.columns
            if column["name"] in declared_labels
            or (1 <= column["distinct"] <= 2 and all(map(is_label_value, column["examples"])))
        ]
        self.set_column_choices("labels", label_columns)
        self.initial["labels"] = dataset.labels

    def start_experiment(self, user: Any) -> Experiment:
        data = dict(self.cleaned_data)
        scope = data.pop("scope")
        data["learners"] = data["learners"] or [scope]
        return start_multilabel(self.dataset, user, **data)
