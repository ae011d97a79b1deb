"""Job kinds of this app. `tasks.py` binds them to their handlers."""

from models_app.jobs.kinds import JobKind
from models_app.models import Queue

EXPORT_STUDY = JobKind("export_study", Queue.IMPORTS)
IMPORT_STUDY = JobKind("import_study", Queue.IMPORTS)
PLAN_POWER = JobKind("plan_power", Queue.TRAINING)
IMPORT_DRAWINGS = JobKind("import_drawings", Queue.IMPORTS)
