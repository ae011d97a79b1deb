"""The second study of a fixture: three classes, rounds, conditions, and expert and imported drawings."""

import json

import numpy as np
import pandas as pd

from crowd.models import Study, Visit
from crowd.services.admission import admit_participant
from crowd.services.questionnaires import save_answers
from crowd.services.skills import save_task_scores
from crowd.services.visits import accept_consent
from crowd.testing.rehearsal import simulate_visit
from tests.support.factories import QUICK_GRID
from tests.support.studies import QUESTIONS

DESIGN = {
    "conditions": [{"name": "shown"}, {"name": "hidden", "hide_names": True, "shown_points": 200}],
    "questions": QUESTIONS,
    "instructions": "Draw large boxes first.",
    "column_descriptions": {"depth": "In metres"},
    "debrief": "Half of the participants saw the names.",
    "attention_plots": 1,
    "exclusion_rules": ["speed"],
}
ANSWERS = {"before": {"device": "Phone", "age": 30}, "after": {"effort": 2, "comment": "=simulated"}}
HALVES = [
    {"label": 0, "x": [None, 0.5], "y": [None, None]},
    {"label": 1, "x": [0.5, None], "y": [None, None]},
]
IMPORTED_MODEL = {
    "x": "depth",
    "y": "soil",
    "accuracy": 0.6,
    "simulated": True,
    "boxes": [{"label": "ash", "x": [None, 0.3], "y": {"except": ["peat"]}}],
}


def make_tree_frame(row_count, seed):
    """Where `depth` is high, the class depends on two more columns, which only a nested plot can show."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((row_count, 4)).round(2), columns=["depth", "light", "rain", "slope"])
    is_birch = (frame.light > 0.4) ^ (frame.rain > 0.6) ^ (frame.depth > 0.7)
    species = np.where(frame.depth + 0.2 * frame.slope < 0.4, "ash", np.where(is_birch, "birch", "cedar"))
    soil = pd.Series(np.where(rng.random(row_count) < 0.2 + 0.5 * is_birch, "peat", "clay"))
    return frame.assign(soil=soil.mask(rng.random(row_count) < 0.1), species=species)


def write_adaptive_study(researcher, directory):
    directory.mkdir()
    make_tree_frame(20, seed=1).to_csv(directory / "new.csv", index=False)
    table = ("trees.csv", make_tree_frame(1000, seed=0).to_csv(index=False))
    fields = {"dataset": researcher.run_job("datasets/", files={"file": table})["id"], "target": "species"}
    fields |= {"imputer": "mixed", "plots_per_visit": 3, "effort_seconds": 0, **DESIGN}
    study_id = researcher.run_job("studies/", json=fields)["id"]
    path = f"studies/{study_id}/"

    add_expert_drawings(researcher, path)
    researcher.run_job(path + "simulate/", json={"models": 6})
    researcher.run_job(path + "plan/", json={"difference": 0.3})
    researcher.launch_open_link(study_id, places=8, reward="1.00", bonus="0.10", bonus_bar=50)
    for number, minutes in enumerate([4] * 7 + [0.01]):  # the last is flagged for its speed
        create_visit(Study.objects.get(pk=study_id), f"simulated-tree-{number}", minutes)
        researcher.run_pending_jobs()
    save_task_scores()

    parameters = {"drawn_by": "simulated", "arms": ["scorecard", "soft_plus_raw"], "grid": QUICK_GRID}
    experiment = researcher.run_experiment(path + "compare/", **parameters)
    new_rows = {"file": ("new.csv", (directory / "new.csv").read_bytes())}
    researcher.run_job("predictions/", data={"experiment": experiment["id"]}, files=new_rows)
    researcher.run_job(path + "archive/")
    urls = {name: experiment["downloads"][name] for name in ("predictor.zip", "scorecard.zip", "report.json")}
    urls |= {"archive.zip": path + "archive/", "drawings.json": path + "drawings/?drawn_by=simulated"}
    for name, url in urls.items():
        (directory / name).write_bytes(researcher.request("GET", url).content)


def add_expert_drawings(researcher, path):
    drawing = {"x": "depth", "y": "slope", "boxes": HALVES}
    parent = researcher.request("POST", path + "expert-drawings/", json=drawing).json()
    nested = {"x": "light", "y": "rain", "boxes": HALVES, "parent": parent["id"], "box": 2}
    researcher.request("POST", path + "expert-drawings/", json=nested)
    document = {"format": 2, "classes": ["ash", "birch", "cedar"], "models": [IMPORTED_MODEL]}
    researcher.run_job(path + "import-drawings/", files={"file": ("drawings.json", json.dumps(document))})


def create_visit(study, participant_id, minutes):
    visit = admit_participant(study, {"pid": participant_id})
    accept_consent(visit)
    save_answers(visit, "before", ANSWERS["before"])
    simulate_visit(visit, minutes)
    visits = Visit.objects.filter(pk=visit.pk)
    visits.update(simulated=False)  # only for this call, because a simulated visit is asked no questions
    save_answers(visits.get(), "after", ANSWERS["after"])
    visits.update(simulated=True)
