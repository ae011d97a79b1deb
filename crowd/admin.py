"""Read-only admin pages. Keys, completion codes and free text, which may quote a platform ID, are omitted."""

from django.contrib import admin

from crowd.models import Payment, Visit
from models_app.admin import ReadOnlyAdmin


@admin.register(Payment)
class PaymentAdmin(ReadOnlyAdmin):
    description = "The ledger of every study that you can access. Resolve a payment on the Payments page."
    list_display = ["id", "get_study", "recruitment", "kind", "amount", "get_currency", "state"]
    list_select_related = ["recruitment__study"]
    fields = [
        *("get_study", "recruitment", "visit", "kind", "state", "amount", "fee", "get_currency"),
        *("attempt_count", "created_at", "attempted_at", "paid_at"),
    ]

    @admin.display(description="Study")
    def get_study(self, payment: Payment) -> str:
        return payment.recruitment.study.name

    @admin.display(description="Currency")
    def get_currency(self, payment: Payment) -> str:
        return payment.recruitment.currency


@admin.register(Visit)
class VisitAdmin(ReadOnlyAdmin):
    description = "The visits to every study that you can access. Exclude a worker on the study's pages."
    list_display = ["id", "study", "state", "preview", "simulated", "arrived_at"]
    list_select_related = ["study"]
    fields = [
        *("study", "state", "preview", "simulated", "is_excluded", "plot_count"),
        *("arrived_at", "started_at", "seen_at", "finished_at"),
    ]

    @admin.display(description="Excluded", boolean=True)
    def is_excluded(self, visit: Visit) -> bool:
        return bool(visit.exclusion)
