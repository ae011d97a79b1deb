from models_app.models.counters import CounterStripe
from models_app.models.datasets import Dataset
from models_app.models.experiments import Experiment, Prediction
from models_app.models.expert_drawings import ExpertDrawing
from models_app.models.jobs import Heartbeat, Job, JobStep, Queue
from models_app.models.problems import Pair, Phi, Problem, Round
from models_app.models.tokens import ApiToken

__all__ = [
    "ApiToken",
    "CounterStripe",
    "Dataset",
    "Experiment",
    "ExpertDrawing",
    "Heartbeat",
    "Job",
    "JobStep",
    "Pair",
    "Phi",
    "Prediction",
    "Problem",
    "Queue",
    "Round",
]
