"""Django admin pages: user accounts, and read-only records."""

from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, Permission, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from django.views.decorators.http import require_safe

from models_app.models import Job
from models_app.permissions import is_researcher

admin.site.site_header = admin.site.site_title = "Wixlib"
admin.site.unregister([Group, User])

# Field name: (label, help text).
ROLE_FIELDS = {
    "is_active": ("May sign in", "Clear it to disable the account and its API tokens. Its data is kept."),
    "is_superuser": ("Administrator", "Sees everyone's work, adds users, and may spend money."),
}


class ReadOnlyAdmin(admin.ModelAdmin):
    """List and detail pages for the rows of `Model.objects.visible_to(user)`.

    Subclasses set `description`, `list_display` and `fields`. No other field is shown or filterable.
    """

    description = ""
    change_list_template = "admin/record_list.html"
    change_form_template = "admin/record_detail.html"
    actions = None
    ordering = ["-pk"]
    sortable_by = ()
    list_per_page = 25
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        queryset: Any = super().get_queryset(request)
        return queryset.visible_to(request.user)

    def get_urls(self) -> list[URLPattern]:
        name = f"{self.opts.app_label}_{self.opts.model_name}"
        protect = self.admin_site.admin_view
        return [
            path("", protect(require_safe(self.list_view)), name=f"{name}_changelist"),
            path("<int:pk>/", protect(require_safe(self.detail_view)), name=f"{name}_change"),
        ]

    def list_view(self, request: HttpRequest) -> HttpResponse:
        site = self.admin_site
        model_admins = [
            site.get_model_admin(model) for model in apps.get_models() if site.is_registered(model)
        ]
        tabs = [model_admin.opts for model_admin in model_admins if isinstance(model_admin, ReadOnlyAdmin)]
        return self.changelist_view(
            request, {"description": self.description, "tabs": tabs, "is_record": True}
        )

    def detail_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        get_object_or_404(self.get_queryset(request), pk=pk)  # Django's view would redirect instead
        return self.change_view(request, str(pk), extra_context={"is_record": True})

    def lookup_allowed(self, *args: Any, **kwargs: Any) -> bool:
        return False  # a query-string filter would reveal the values of hidden fields

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_researcher(request.user)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_module_permission = has_add_permission


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    description = "The stored state of every job that you can access. Cancel or retry a job on the Jobs page."
    list_display = ["title", "kind", "queue", "state", "created_at"]
    fields = [
        *("kind", "queue", "dataset", "state", "stage", "progress", "status_message", "error"),
        *("created_at", "started_at", "ended_at"),
    ]


class PermissionsField(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, obj: Any) -> str:
        return obj.name


@admin.register(User)
class ResearcherAdmin(UserAdmin):
    add_fieldsets = [
        (None, {"fields": ["username", "password1", "password2", "is_superuser", "user_permissions"]})
    ]
    fieldsets = [(None, {"fields": ["username", "is_active", "is_superuser", "user_permissions"]})]
    add_form_template = change_form_template = "admin/user_form.html"
    change_list_template = "admin/user_list.html"
    change_user_password_template = "admin/user_password.html"
    list_per_page = 10_000
    actions = None

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "user_permissions":
            permissions = Permission.objects.filter(codename="spend_money")
            return PermissionsField(permissions, required=False, label="Money")
        if db_field.name in ROLE_FIELDS:
            kwargs["label"], kwargs["help_text"] = ROLE_FIELDS[db_field.name]
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Prevent administrators from locking themselves out."""
        return list(ROLE_FIELDS) if obj == request.user else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # every account belongs to a researcher; participants have none
        super().save_model(request, obj, form, change)
