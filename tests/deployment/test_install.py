"""An installed copy, outside the checkout, runs the main job from an empty data directory."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.support.demo import run_demo
from tests.support.participant_client import ParticipantClient
from tests.support.paths import PROJECT_ROOT
from tests.support.researcher_client import ResearcherClient
from tests.support.site import Site, wait_until

UV = Path(sys.executable).with_name("uv")


def install_package(source, environment):
    """Install Wixlib with the pinned dependencies, and return the environment's bin directory."""
    options = ["--python", environment, "--constraints", PROJECT_ROOT / "constraints.txt"]
    subprocess.run([UV, "pip", "install", "--quiet", *options, source], check=True)
    return environment / "bin"


def run_installed_command(bin_directory, home, *arguments):
    command = [bin_directory / "wixlib", *arguments]
    return subprocess.check_output(command, cwd=home, env={"HOME": str(home)}, text=True).strip()


def make_client():
    return httpx.Client(follow_redirects=True, timeout=60)


def fetch_page_with_assets(client, url):
    page = client.get(url)
    assert page.status_code == 200
    assets = re.findall(r'(?:src|href)="(/assets/[^"]+)"', page.text)
    assert assets
    assert {client.get(page.url.join(asset)).status_code for asset in assets} == {200}
    return page.text


def cancel_larger_comparison(client, site):
    page = client.get(site.join("/admin/experiments/2/"))
    [action] = re.findall(r'action="([^"]+/cancel/)"', page.text)
    client.post(
        site.join(action), data={"csrfmiddlewaretoken": client.cookies["csrftoken"]}
    ).raise_for_status()


def run_main_job(url, token):
    """Upload a table, collect one participant's drawing, compare it with the raw columns and predict."""
    with ResearcherClient(url, token) as researcher, make_client() as client:
        fields = {"dataset": researcher.upload_dataset(), "target": "churn", "ignore": ["young", "regular"]}
        fields |= {"protocol": "guided", "plots_per_visit": 1}  # the script's boxes can miss an adaptive goal
        study_id = researcher.run_job("studies/", json=fields)["id"]
        link = researcher.request("POST", f"studies/{study_id}/open/").json()["link"]
        assert "box" in fetch_page_with_assets(client, link)
        assert researcher.check_codes(study_id, [ParticipantClient(link).complete_visit()]) == ["valid"]
        experiment = researcher.run_experiment(f"studies/{study_id}/compare/", arms=["raw_all", "soft"])
        assert experiment["report"]["summary"]["models"] == 1
        rows = [
            {"age": 24, "income": 1400, "visits": 2, "rating": 2.5, "città": "Lyon"},
            {"age": 61, "income": 5200, "visits": 9, "rating": 4.5, "città": "Oslo"},
        ]
        response = researcher.request("POST", f"experiments/{experiment['id']}/predict/", json={"rows": rows})
        assert [row["prediction"] for row in response.json()["predictions"]] == ["yes", "no"]


@pytest.fixture
def environment(tmp_path):
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, tmp_path / "environment"], check=True)
    return tmp_path / "environment"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_wheel_runs_demo_and_main_job_from_empty_home(environment, tmp_path):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, PROJECT_ROOT], check=True)
    bin_directory = install_package(next(tmp_path.glob("*.whl")), environment)
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    assert run_installed_command(bin_directory, tmp_path, "--version") == f"wixlib {project['version']}"

    with run_demo(bin_directory, tmp_path) as urls, make_client() as client:
        site_url = httpx.URL(urls["Dashboard"]).join("/")
        assert "Breast tumours" in fetch_page_with_assets(client, urls["Dashboard"])
        cancel_larger_comparison(client, site_url)
        with make_client() as anonymous_client:
            assert "/login/" in str(anonymous_client.get(urls["Dashboard"]).url), "the URL is single-use"
        wait_until(lambda: "Table 2 row" in client.get(urls["A comparison"]).text, 400, "the comparison")
        run_main_job(
            site_url, run_installed_command(bin_directory, tmp_path, "manage", "create_api_token", "demo")
        )


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_git_install_runs_main_job_from_empty_home(environment, tmp_path):
    site = Site(tmp_path / "home")
    site.executable = install_package(f"git+{PROJECT_ROOT.as_uri()}", environment) / "wixlib"
    with site:
        run_main_job(site.url, site.run_command("manage", "create_api_token", "researcher").strip())
