from typing import Any, Self

from django.conf import settings
from django.db import models


class JSONArrayLength(models.Func):
    function = "json_array_length"
    output_field = models.IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="jsonb_array_length")


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def visible_to(self, user: Any) -> Self:
        """Owned and shared datasets, or all of them for an administrator."""
        if not user.is_authenticated:
            return self.none()
        if user.is_superuser:
            return self.all()
        return self.filter(models.Q(owner=user) | models.Q(pk__in=user.shared_datasets.values("pk")))

    def ready(self) -> Self:
        return self.exclude(table_file="")

    def for_list_view(self) -> Self:
        """Newest first, with `column_count` instead of the large JSON fields."""
        datasets = self.select_related("job", "owner").defer(*Dataset.LARGE_FIELDS)
        return datasets.annotate(column_count=JSONArrayLength("columns")).order_by("-pk")


class Dataset(models.Model):
    """An uploaded table. It is the unit of sharing: its studies and experiments inherit its access."""

    LARGE_FIELDS = ("columns", "preview", "notes", "labels")

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="datasets")
    shared_with = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="shared_datasets")
    created_at = models.DateTimeField(auto_now_add=True)
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")

    # The original files by role, each {"name": …, "stored": …}, kept for reimporting.
    uploads = models.JSONField(default=dict)
    options = models.JSONField(default=dict)  # the read options of the current table

    # Stored Parquet files, empty until the import has succeeded.
    table_file = models.TextField(blank=True)
    test_file = models.TextField(blank=True)
    data_hash = models.CharField(max_length=64, blank=True)
    row_count = models.PositiveBigIntegerField(default=0)
    test_row_count = models.PositiveBigIntegerField(default=0)
    columns = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    preview = models.JSONField(default=list)  # the first rows and columns, as text
    labels = models.JSONField(default=list)  # the label columns that a Mulan or MEKA file names

    # The latest target check. Its result holds the class balance and the leaks.
    target_job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")

    # Set on a filled copy, which was imputed from all rows. To avoid leakage, studies and experiments
    # start from the source and fit the imputer on their own training rows.
    source = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="filled_copies")
    filled_by = models.CharField(max_length=20, blank=True)

    objects = DatasetQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def is_ready(self) -> bool:
        return bool(self.table_file)

    @property
    def state(self) -> str:
        if self.job and self.job.is_active:
            return "importing"
        return "ready" if self.is_ready else "failed"

    @property
    def column_names(self) -> list[str]:
        return [column["name"] for column in self.columns]
