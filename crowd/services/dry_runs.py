"""Dry runs that follow a study's conditions."""

from django.db import transaction

from crowd.models import SimulatedParticipant, Study
from crowd.selectors.dry_runs import get_dry_run_design
from crowd.services.study_states import lock_study
from models_app.errors import ConflictError
from models_app.models import Job
from models_app.selectors.problems import load_pair, read_training_split
from models_app.selectors.rounds import get_dry_run_sequence
from models_app.services.phis import run_simulation, save_simulated_drawings
from wixlib.boxes.simulation import get_task_budget
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.studies.simulation import LABEL_FORMAT, Design, SimulatedStudy


def run_dry_run(job: Job, progress: ProgressCallback) -> dict[str, int]:
    study = Study.objects.select_related("problem").filter(problem=job.arguments["problem_id"]).first()
    if study is None or not study.problem.is_ready or not (design := get_dry_run_design(study)):
        return run_simulation(job, progress)
    used_count = simulate_participants(study, design, job.arguments["count"], progress)
    return {"problem_id": study.problem_id, "used": used_count}


def simulate_participants(
    study: Study, design: Design, count: int, progress: ProgressCallback = ignore_progress
) -> int:
    """Add whole blocks of participants until `count` models are used, and return the number used."""
    problem = study.problem
    pool, training_file = list(problem.pool), problem.training_file
    simulation = SimulatedStudy(
        read_training_split(training_file), problem.protocol, list(map(load_pair, pool)), design, problem.seed
    )
    while (used_count := simulation.used_count) < count and simulation.task_count < get_task_budget(count):
        progress(used_count / count, f"Simulated {used_count} of {count} models")
        simulation.add_blocks()
    runs = simulation.participants
    with transaction.atomic():
        lock_study(study)
        if get_dry_run_design(study) != design:
            raise ConflictError("The study's design was changed during the simulation. Start it again.")
        save_simulated_drawings(
            problem,
            training_file,
            pool,
            [(get_dry_run_sequence(run.condition), drawing) for run in runs for drawing in run.drawings],
            {get_dry_run_sequence(name): sequence.rounds for name, sequence in simulation.sequences.items()},
        )
        rows = [
            SimulatedParticipant(
                study=study,
                label=LABEL_FORMAT.format(run.number),
                condition=run.condition,
                skill=run.skill,
                plot_count=len(run.scores),
                abandoned_count=len(run.scores) - len(run.drawings),
            )
            for run in runs
        ]
        SimulatedParticipant.objects.bulk_create(rows, ignore_conflicts=True, batch_size=500)
    return used_count
