from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone

from models_app.models.base import MAX_SEED, DatasetScopedQuerySet, create_range_validators
from models_app.models.counters import CounterStripe


class ProblemQuerySet(DatasetScopedQuerySet["Problem"]):
    dataset_lookup = "dataset"


class PairQuerySet(DatasetScopedQuerySet["Pair"]):
    dataset_lookup = "problem__dataset"


class PhiQuerySet(DatasetScopedQuerySet["Phi"]):
    dataset_lookup = "problem__dataset"


class RoundQuerySet(DatasetScopedQuerySet["Round"]):
    dataset_lookup = "problem__dataset"


class Problem(models.Model):
    """A dataset prepared for drawing: one target, one split of the rows, and the pairs to plot."""

    dataset = models.ForeignKey("Dataset", models.PROTECT, related_name="problems")
    target = models.TextField()
    positive = models.TextField(blank=True)
    ignore = models.JSONField(default=list, blank=True)
    include = models.JSONField(default=list, blank=True)
    # A column's name, "none", or "" to detect it.
    group_column = models.TextField(blank=True)
    time_column = models.TextField(blank=True)
    keep_leaks = models.BooleanField(default=False)
    protocol = models.CharField(
        max_length=10, choices=[(name, name) for name in ("adaptive", "guided", "paper")], default="adaptive"
    )
    train_rows = models.PositiveIntegerField(default=2000, validators=create_range_validators(10, 1_000_000))
    pair_count = models.PositiveIntegerField(
        null=True, blank=True, validators=create_range_validators(1, 2000)
    )
    picked_pairs = models.JSONField(default=list, blank=True)  # each [x, y]; they replace the ranked pairs
    imputer = models.CharField(max_length=20, blank=True)
    seed = models.PositiveIntegerField(default=0, validators=create_range_validators(0, MAX_SEED))
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")

    # Set by the preparation job. The drawing pages read only training_file, which has no held-out rows.
    training_file = models.TextField(blank=True)
    split_file = models.TextField(blank=True)
    imputer_file = models.TextField(blank=True)
    data_hash = models.CharField(max_length=64, blank=True)
    classes = models.JSONField(default=list)
    training_count = models.PositiveIntegerField(default=0)
    heldout_count = models.PositiveBigIntegerField(default=0)
    notes = models.JSONField(default=list)
    leaks = models.JSONField(default=list)  # each {"column": …, "reason": …, "left_out": …}

    # The comparisons ever started, including deleted ones. Changed only by an UPDATE with F().
    heldout_look_count = models.PositiveIntegerField(default=0)

    objects = ProblemQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.target} in {self.dataset}"

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        vars(self).pop("model_counts", None)
        super().refresh_from_db(*args, **kwargs)

    @cached_property
    def model_counts(self) -> dict[str, int]:
        """The counters that models_app.services.phis maintains, so that no page counts the models' rows."""
        return CounterStripe.objects.filter(problem=self.pk).model_counts().sum_by_kind()

    @property
    def participant_model_count(self) -> int:
        return self.model_counts.get(CounterStripe.Kind.PARTICIPANT, 0)

    @property
    def simulated_model_count(self) -> int:
        return self.model_counts.get(CounterStripe.Kind.SIMULATED, 0)

    @property
    def is_ready(self) -> bool:
        return bool(self.training_file)

    @property
    def pool(self) -> models.QuerySet[Pair]:
        """The pairs that the preparation chose, without those of later rounds."""
        return self.pairs.filter(round=None)


class Round(models.Model):
    """A refit of the scorecard under the adaptive protocol. Round 0 issues the pool."""

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="rounds")
    sequence = models.CharField(max_length=100, blank=True)  # sequences never read each other's drawings
    number = models.PositiveIntegerField()
    drawing_count = models.PositiveIntegerField(default=0)  # submitted before the refit
    loss = models.FloatField()  # on the reserved training rows, like the accuracy
    accuracy = models.FloatField()
    simulated = models.BooleanField(default=False)
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")  # plans the next round

    objects = RoundQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "sequence", "number"], name="unique_round")]

    def __str__(self) -> str:
        return f"Round {self.number}"


class Pair(models.Model):
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="pairs")
    rank = models.PositiveIntegerField()  # 0 is the best
    x = models.TextField()
    y = models.TextField()
    score = models.FloatField()
    round = models.ForeignKey(Round, models.CASCADE, null=True, related_name="pairs")  # None in the pool
    conditions = models.JSONField(default=list)  # of a nested plot
    sample = models.JSONField(null=True)  # under the adaptive protocol, the rows and goal of its tasks

    objects = PairQuerySet.as_manager()

    class Meta:
        ordering = ["rank"]
        constraints = [models.UniqueConstraint(fields=["problem", "rank"], name="unique_pair_rank")]

    def __str__(self) -> str:
        return f"{self.x} × {self.y}"


class Phi(models.Model):
    """An accepted model Φ: the boxes of one drawing on one plot."""

    problem = models.ForeignKey(Problem, models.PROTECT, related_name="phis")
    pair = models.ForeignKey(Pair, models.PROTECT, related_name="phis")
    task_seed = models.PositiveBigIntegerField()  # determines the rows, unless the pair stores them
    boxes = models.JSONField()  # in plot coordinates, as drawn
    model = models.JSONField()  # in the columns' own units, as exported
    accuracy = models.FloatField(null=True)  # on the task's test rows
    coverage = models.FloatField()
    used = models.BooleanField()  # passed the protocol's hidden test
    simulated = models.BooleanField()
    sequence = models.CharField(max_length=100, blank=True)  # the sequence of rounds that reads it
    exclusion = models.TextField(blank=True)  # the researcher's reason; empty unless excluded
    excluded_alone = models.BooleanField(default=False)  # excluded individually, not through its participant
    seconds = models.FloatField(null=True)  # the participant's drawing time
    created_at = models.DateTimeField(default=timezone.now)

    objects = PhiQuerySet.as_manager()

    class Meta:
        verbose_name = "model"
        indexes = [
            # Covering indexes for a study's model counts, median time and best models.
            models.Index(fields=["problem", "pair", "simulated", "used", "exclusion"], name="model_counts"),
            models.Index(fields=["problem", "simulated", "seconds"], name="model_times"),
            models.Index(fields=["problem", "accuracy"], name="model_accuracies"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["pair", "task_seed"],
                condition=models.Q(simulated=True),
                name="unique_simulated_model",
            )
        ]

    def __str__(self) -> str:
        return f"Model {self.pk}" + (" (simulated)" if self.simulated else "")

    @property
    def status(self) -> str:
        return "excluded" if self.exclusion else "used" if self.used else "unused"
