from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from models_app.views import errors
from models_app.views.base import researcher_page
from wixlib_site.views.demo_login import log_in_demo_user
from wixlib_site.views.health import get_health
from wixlib_site.views.home import show_home

urlpatterns = [
    path("api/v1/", include("crowd.api.urls")),  # first, because scoring is by far the busiest route
    path("api/v1/", include("models_app.api.urls")),
    path("api/schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path(
        "api/docs/",
        SpectacularSwaggerSplitView.as_view(template_name="dashboard/api_docs.html"),
        name="api-docs",
    ),
    path("", include("crowd.urls")),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("healthz", get_health, name="healthz"),
    path("sign-in/<token>/", log_in_demo_user, name="demo-sign-in"),
    path("admin/", show_home, name="home"),
    path("admin/", include("models_app.urls")),
    path("admin/auth/", researcher_page(RedirectView.as_view(pattern_name="admin:auth_user_changelist"))),
    path("admin/", admin.site.urls),
]

handler400 = errors.bad_request
handler403 = errors.permission_denied
handler404 = errors.page_not_found
handler500 = errors.server_error
