"""Enumerates the site's routes from the URL configuration."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

# Participants' routes, which take a link or a visit token, and routes that expose no researcher's data.
PUBLIC_PREFIXES = (
    *("/api/v1/draw/", "/s/", "/draw/"),
    *("/sign-in/", "/healthz", "/api/schema/", "/api/docs/", "/admin/login/"),
)
# Django's own routes, for administrators. The last prefix matches its two catch-all patterns.
ACCOUNT_PREFIXES = ("/admin/auth/", "/admin/autocomplete/", "/admin/r/", "/admin/%(")
FIXED_PARAMETERS = {
    "file_format": "csv",
    "filename": "report.json",
    "file": "report.json",
    "export_name": "codebook.csv",
    "app_label": "auth",
    "url": "nothing",
}
# Admin pages use the model's name where other routes use a plural.
ADMIN_RESOURCES = {"job": "jobs", "payment": "payments", "visit": "workers"}


@dataclass(frozen=True)
class Route:
    template: str  # such as "/admin/datasets/%(pk)s/"

    @property
    def parameters(self):
        return re.findall(r"%\((\w+)\)s", self.template)

    def get_resource(self, parameter):
        """Return the path segment before `parameter`."""
        segment = self.template.split(f"%({parameter})s")[0].rsplit("/", 2)[-2]
        return ADMIN_RESOURCES.get(segment, segment)


def iter_routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        regex = prefix + pattern.pattern.regex.pattern.removeprefix("^")
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns, regex)
        else:
            yield Route("/" + normalize(regex)[-1][0])


def get_protected_routes():
    return [
        route
        for route in dict.fromkeys(iter_routes())
        if route.template != "/" and not route.template.startswith(PUBLIC_PREFIXES)
    ]


def build_path(route, sample_objects):
    def get_value(parameter):
        if parameter in FIXED_PARAMETERS:
            return FIXED_PARAMETERS[parameter]
        if route.template.startswith(ACCOUNT_PREFIXES):
            return sample_objects["datasets"].owner_id
        resource = route.get_resource(parameter)
        assert resource in sample_objects, f"Add {resource!r} to make_sample_objects for {route.template}"
        return sample_objects[resource].pk

    return route.template % {parameter: get_value(parameter) for parameter in route.parameters}
