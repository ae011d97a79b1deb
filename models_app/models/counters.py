"""Counters that concurrent transactions increment without waiting for each other."""

from typing import Any, Self

from django.db import connection, models
from django.db.models.functions import Coalesce

from models_app.statements import open_prepared_cursor

STRIPE_COUNT = 16  # stored indices depend on it
ADD_SQL = f"""
    UPDATE models_app_counterstripe SET value = value + %s WHERE id = (
        SELECT id FROM models_app_counterstripe
        WHERE problem_id = %s AND kind = %s AND sequence = %s AND round_number = %s
        ORDER BY value, stripe LIMIT 1 {{lock}}
    ) RETURNING (value - 1) * {STRIPE_COUNT} + stripe
"""


class CounterStripeQuerySet(models.QuerySet["CounterStripe"]):
    def model_counts(self) -> Self:
        return self.filter(kind__in=[CounterStripe.Kind.PARTICIPANT, CounterStripe.Kind.SIMULATED])

    def sum_by_kind(self) -> dict[str, int]:
        return dict(self.values_list("kind").annotate(models.Sum("value")))

    def sum_as_subquery(self) -> Coalesce:
        total = models.Func("value", function="SUM", output_field=models.IntegerField())
        return Coalesce(models.Subquery(self.values(total=total)), 0)

    def create_counter(self, value: int = 0, **key: Any) -> None:
        """Create the counter `key` as if it had been incremented `value` times, unless it exists."""
        stripes = (
            CounterStripe(stripe=stripe, value=len(range(stripe, value, STRIPE_COUNT)), **key)
            for stripe in range(STRIPE_COUNT)
        )
        CounterStripe.objects.bulk_create(stripes, ignore_conflicts=True)


class CounterStripe(models.Model):
    """One of the STRIPE_COUNT rows whose sum is a counter. The other fields identify the counter."""

    class Kind(models.TextChoices):
        PARTICIPANT = "participant"  # models drawn by participants
        SIMULATED = "simulated"  # simulated models
        ISSUED = "issued"  # tasks issued from a round's pairs, or in round 0 from the pool

    problem = models.ForeignKey("Problem", models.CASCADE, related_name="counter_stripes", db_index=False)
    kind = models.CharField(max_length=12, choices=Kind)
    sequence = models.CharField(max_length=100, blank=True)
    round_number = models.PositiveIntegerField(default=0)
    stripe = models.PositiveSmallIntegerField()
    value = models.IntegerField(default=0)

    objects = CounterStripeQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["problem", "kind", "sequence", "round_number", "stripe"], name="unique_counter_stripe"
            )
        ]

    def __str__(self) -> str:
        return f"Stripe {self.stripe} of the {self.kind} counter"


def increment_counter(
    problem_id: int, kind: str, sequence: str = "", round_number: int = 0, amount: int = 1
) -> int:
    """Add `amount` to the lowest stripe that no other transaction has locked.

    While `amount` is always 1, the calls return each of 0, 1, 2, … once, and in that order unless their
    transactions overlap.
    """
    key: dict[str, Any] = {
        "problem_id": problem_id,
        "kind": kind,
        "sequence": sequence,
        "round_number": round_number,
    }
    lock = "FOR UPDATE SKIP LOCKED" if connection.features.has_select_for_update else ""
    with open_prepared_cursor(connection) as cursor:
        cursor.execute(ADD_SQL.format(lock=lock), [amount, *key.values()])
        if not (rows := cursor.fetchall()):  # the counter is new, or all of its stripes are locked
            CounterStripe.objects.create_counter(0, **key)
            cursor.execute(ADD_SQL.format(lock=lock.removesuffix("SKIP LOCKED")), [amount, *key.values()])
            rows = cursor.fetchall()
    return rows[0][0]
