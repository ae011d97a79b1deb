import re
import tomllib

import pytest

from tests.deployment.compose import SITE_SERVICES, generate_secrets, get_services, run_compose_config
from tests.support.paths import PROJECT_ROOT
from wixlib_site.processes import QUEUES
from wixlib_site.settings.environment import SETTING_NAMES

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def services():
    return get_services(generate_secrets())


@pytest.mark.parametrize("name", generate_secrets())
def test_secrets_have_no_default(name):
    result = run_compose_config({key: value for key, value in generate_secrets().items() if key != name})
    assert result.returncode != 0
    assert f"{name} is missing a value: set it in .env" in result.stderr


def test_only_web_port_is_published_on_loopback(services):
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]
    assert published == [("web", "127.0.0.1", "8000")]


def test_each_queue_has_a_service_with_ordered_cpu_shares(services):
    assert [services[queue]["command"][-2:] for queue in QUEUES] == [["--queue", queue] for queue in QUEUES]
    shares = {name: service.get("cpu_shares", 1024) for name, service in services.items()}
    assert shares["training"] < shares["imports"] < min(shares["web"], shares["payments"], shares["postgres"])


def test_settings_reach_every_site_service():
    fixed = {"HOME", "DATABASE_URL", "REDIS_URL"}
    variables = {f"WIXLIB_{name}": f"the {name}" for name in SETTING_NAMES if name not in fixed}
    variables |= {name: f"the {name}" for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    services = get_services(generate_secrets() | variables)
    for name in SITE_SERVICES:
        assert variables.items() <= services[name]["environment"].items()


def test_volumes_are_writable_by_image_user(services):
    dockerfile = (PROJECT_ROOT / "Dockerfile").read_text()
    home = re.search(r"WIXLIB_HOME=(\S+)", dockerfile)[1]
    mounts = {
        name: [(volume["source"], volume["target"]) for volume in service.get("volumes", [])]
        for name, service in services.items()
    }
    assert mounts == {name: [("data", home)] for name in SITE_SERVICES} | {
        "postgres": [("postgres", "/var/lib/postgresql/data")],
        "redis": [],
    }
    [user] = re.findall(r"^USER (\d+)$", dockerfile, re.M)
    assert user != "0"
    assert re.search(rf"useradd --uid {user} .* (\w+) \\\n.* --owner \1 .* {home}\n", dockerfile)


def test_build_context_contains_only_package_files():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    rules = [
        line for line in (PROJECT_ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")
    ]
    assert rules[0] == "*"
    allowed = {rule[1:] for rule in rules if rule.startswith("!")}
    assert allowed == {*packages, project["project"]["readme"], "pyproject.toml", "constraints.txt"}
