"""Copies of one site at several sizes, requested alternately so that load affects all equally."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.conf import settings
from django.core.cache import cache, caches
from django.core.cache.backends.locmem import LocMemCache
from django.core.management import call_command
from django.db import connection, connections, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.dashboard_site import CONDITIONS, STUDY_SETTINGS, add_models, copy_models
from benchmarks.measure import time_cpu
from crowd.downloads import EXPORT_FILENAMES
from crowd.models import Study
from models_app.jobs.kinds import PLAN_ROUND
from models_app.jobs.runner import run_job
from models_app.jobs.states import cancel_job
from models_app.models import Job
from models_app.services.phis import save_phi, score_phi, start_simulation
from tests.support.factories import make_churn_frame, make_researcher, run_comparison, run_pending_jobs
from tests.support.routes import build_path, get_protected_routes
from tests.support.sample_objects import BOXES, make_sample_objects

REPEAT_COUNT = 3
ROW_COUNT = 5000
STUDY_PAGE, STUDY_API = "/admin/studies/%(pk)s/", "/api/v1/studies/%(pk)s/"
PAGE_SIZES = {f"{STUDY_PAGE}drawings/": 24, f"{STUDY_API}models/": 50}
HEAT_MAPS = [STUDY_PAGE, f"{STUDY_PAGE}plots/"]
FILTERS = ["order=best", "status=used", "status=excluded", "drawn_by=people"]

type Timing = dict[str, float]


@dataclass
class SiteCopy:
    database: Any
    cache: LocMemCache
    urls: dict[str, str]

    def activate(self) -> None:
        connections["default"], caches["default"] = self.database, self.cache


def measure_site(model_counts: list[int], study_count: int) -> dict[str, dict[str, list[Timing]]]:
    """Return the milliseconds and query count at each size, by category and name. One user owns all."""
    client, study, copies = build_site(model_counts, study_count)
    timings: dict[str, dict[str, list[Timing]]] = {"pages": {}, "downloads": {}, "actions": {}}
    for name, url in copies[0].urls.items():
        copies[0].activate()
        if (response := client.get(url)).status_code == 200:
            response.close()
            category, sites = ("downloads", copies[:2]) if response.streaming else ("pages", copies)
            timings[category][name] = _time_page(client, sites, name)

    def add_drawings() -> None:
        for pair in study.problem.pairs.all()[:5]:
            save_phi(score_phi(pair, 0, BOXES))

    for copy in copies[:2]:
        copy.activate()
        for name, timing in _time_actions(client, study).items():
            timings["actions"].setdefault(name, []).append(timing)
    for name in HEAT_MAPS:
        for event, set_up in (("5 new models", add_drawings), ("a restart", lambda: cache.clear())):
            timings["pages"][f"{name} after {event}"] = _time_page(client, copies, name, set_up)
    return timings


def build_site(model_counts: list[int], study_count: int) -> tuple[Client, Study, list[SiteCopy]]:
    call_command("migrate", verbosity=0)
    owner, client = make_researcher("benchmark"), Client(SERVER_NAME="localhost")
    client.force_login(owner)
    others = [make_sample_objects(owner)["studies"] for _ in range(study_count - 1)]
    sample_objects = make_sample_objects(owner, ROW_COUNT, **STUDY_SETTINGS)
    study = sample_objects["studies"]
    copies: list[SiteCopy] = []
    start_simulation(study.problem, owner, 100)
    run_pending_jobs()
    drawings = list(study.problem.phis.filter(simulated=True).select_related("pair"))
    assert drawings, "the dry run failed"
    for model_count in model_counts:
        add_models(study, model_count, drawings)
        if not copies:
            sample_objects["experiments"] = run_comparison(study, arms=["scorecard", "soft"])
        for other in others if model_count == model_counts[-1] else ():
            copy_models(study, other)
        copies.append(_copy_site(sample_objects, str(model_count)))
    return client, study, copies


def _copy_site(sample_objects: dict[str, Any], name: str) -> SiteCopy:
    study = sample_objects["studies"]
    urls = {route.template: build_path(route, sample_objects) for route in get_protected_routes()}
    urls["/admin/studies/new/?dataset=ID"] = f"/admin/studies/new/?dataset={sample_objects['datasets'].pk}"
    for filename in EXPORT_FILENAMES:
        urls[f"{STUDY_API}export/{filename}"] = f"{urls[STUDY_API]}export/{filename}"
    for template, size in PAGE_SIZES.items():
        # Lists of one length, since a longer page takes longer whatever the database holds.
        queries = {query: query for query in FILTERS} | {
            "page=LAST": f"page={study.problem.phis.count() // size}",
            "pair=ID": f"pair={sample_objects['pairs'].pk}&page_size=10",
            "worker=ID": f"worker={sample_objects['workers'].pk}",
        }
        urls |= {f"{template}?{key}": f"{urls[template]}?{query}" for key, query in queries.items()}
    database = connection.copy()
    database.settings_dict["NAME"] = str(settings.WIXLIB_HOME / f"{name}.sqlite3")
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [database.settings_dict["NAME"]])
    return SiteCopy(database, LocMemCache(name, {}), urls)


def _time_once(function: Callable[[], object]) -> Timing:
    connection.queries_log.clear()
    with CaptureQueriesContext(connections["default"]) as queries:
        seconds, _ = time_cpu(function)
    return {"ms": 1000 * seconds, "queries": len(queries)}


def _time_page(
    client: Client, copies: list[SiteCopy], name: str, set_up: Callable[[], object] = lambda: None
) -> list[Timing]:
    timings: list[list[Timing]] = [[] for _ in copies]
    for _ in range(REPEAT_COUNT):
        for copy, repeats in zip(copies, timings, strict=True):
            copy.activate()
            set_up()
            repeats.append(_time_once(partial(lambda url: client.get(url).getvalue(), copy.urls[name])))
    # The first request may make a query that fills a cache, so the two minima are independent.
    return [{key: min(timing[key] for timing in repeats) for key in repeats[0]} for repeats in timings]


def _time_actions(client: Client, study: Study) -> dict[str, Timing]:
    """Time API requests together with the jobs that they start."""
    problem, url = study.problem, f"/api/v1/studies/{study.pk}/"
    plot = {"x": "age", "y": "income", "boxes": [box.to_json() for box in BOXES]}
    model_count, experiment = problem.phis.filter(simulated=False).count(), problem.experiments.earliest("pk")
    rows = make_churn_frame(25 * model_count).drop(columns="churn")

    def post(path: str, **data: Any) -> None:
        options: dict[str, Any] = {} if "file" in data else {"content_type": "application/json"}
        response = client.post(path, data, **options)
        assert response.status_code < 300, response.text
        run_pending_jobs()

    def upload(path: str, content: bytes, **data: Any) -> None:
        post(path, file=io.BytesIO(content), **data)

    def download(path: str) -> bytes:
        return client.get(f"{url}{path}").getvalue()

    def plan_round() -> None:
        newest = problem.rounds.filter(sequence=CONDITIONS[0]).latest("number")
        PLAN_ROUND.start("Round", study.owner, problem.dataset, problem_id=problem.pk, round_id=newest.pk)
        run_pending_jobs()

    @transaction.atomic
    def import_archive() -> None:
        """Stop before the archive's comparison is run again."""
        client.post("/api/v1/studies/import/", {"file": io.BytesIO(download("archive/"))})
        run_job(Job.objects.latest("pk").pk)
        for job in Job.objects.filter(state=Job.State.QUEUED):
            cancel_job(job)

    actions: dict[str, Callable[[], object]] = {
        "score an expert drawing": partial(post, f"{url}expert-score/", **plot),
        "save an expert drawing": partial(post, f"{url}expert-drawings/", **plot),
        "the Draw tab after saving": lambda: client.get(f"/admin/studies/{study.pk}/draw/"),
        "exclude the flagged": partial(post, f"{url}workers/exclude/", flag="any", reason="Too fast"),
        "plan a round": plan_round,
        "scorecard, verdict and conditions": partial(post, f"{url}compare/", arms=["scorecard"]),
        "predict a row": partial(
            post, f"/api/v1/experiments/{experiment.pk}/predict/", rows=rows.dropna()[:1].to_dict("records")
        ),
        "predict a file of 25 rows a model": partial(
            upload, "/api/v1/predictions/", rows.to_csv(index=False).encode(), experiment=experiment.pk
        ),
        "export the archive": partial(post, f"{url}archive/"),
        "import the archive": import_archive,
        "import the drawings": lambda: upload(f"{url}import-drawings/", download("drawings/")),
        "the imported drawings' page": lambda: client.get(f"/admin/studies/{study.pk}/imported/"),
    }
    actions["predict a row"]()  # loads the predictor and the compiled code
    timings = {name: _time_once(action) for name, action in actions.items()}
    assert not (errors := list(Job.objects.exclude(error="").values_list("error"))), errors
    return timings
