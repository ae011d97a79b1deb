from django.urls import include, path, re_path

from crowd.api.views import drawing, expert_drawings, study_results
from crowd.api.views.analysis import StudyAnalysisViewSet
from crowd.api.views.exports import ExportFileView, ExportIndexView
from crowd.api.views.payments import PaymentViewSet
from crowd.api.views.recruitments import RecruitmentViewSet
from crowd.api.views.studies import StudyViewSet
from crowd.api.views.submissions import SubmissionViewSet
from models_app.api.views.base import ID_PATTERN, Router

router = Router()
router.register("studies", StudyViewSet, "study")
router.register("pairs", study_results.PairViewSet, "pair")
router.register("models", study_results.PhiViewSet, "model")
router.register("workers", study_results.ParticipantViewSet, "worker")
router.register("expert-drawings", expert_drawings.ExpertDrawingViewSet, "expert-drawing")
router.register("payments", PaymentViewSet, "payment")
router.register("submissions", SubmissionViewSet, "submission")
recruitment_router = Router()  # a router accepts each basename once
recruitment_router.register("studies", RecruitmentViewSet, "study")
analysis_router = Router()
analysis_router.register("studies", StudyAnalysisViewSet, "study")
expert_router = Router()
expert_router.register("studies", expert_drawings.ExpertViewSet, "study")

drawing_patterns = [
    path("tasks/<int:pk>/score/", drawing.ScoreView.as_view(), name="draw-score"),
    path("tasks/<int:pk>/drawing/", drawing.SaveView.as_view(), name="draw-save"),
    path("tasks/<int:pk>/submit/", drawing.SubmitView.as_view(), name="draw-submit"),
    path("tasks/<int:pk>/give-up/", drawing.GiveUpView.as_view(), name="draw-give-up"),
    path("practice/score/", drawing.PracticeScoreView.as_view(), name="draw-practice-score"),
    path("begin/", drawing.BeginView.as_view(), name="draw-begin"),
    path("", drawing.ScreenView.as_view(), name="draw-screen"),
]
STUDY_PREFIX = rf"^studies/(?P<pk>{ID_PATTERN})"

urlpatterns = [
    path("draw/", include(drawing_patterns)),
    *router.urls,
    *recruitment_router.urls,
    re_path(rf"{STUDY_PREFIX}/export/$", ExportIndexView.as_view(), name="api-study-export"),
    re_path(
        rf"{STUDY_PREFIX}/export/(?P<export_name>[^/]+)$",
        ExportFileView.as_view(),
        name="api-study-export-file",
    ),
    re_path(
        rf"{STUDY_PREFIX}/workers/exclude/$",
        study_results.BulkExcludeView.as_view(),
        name="api-study-exclude",
    ),
    re_path(
        rf"{STUDY_PREFIX}/workers/restore/$",
        study_results.BulkRestoreView.as_view(),
        name="api-study-restore",
    ),
    *analysis_router.urls,
    *expert_router.urls,
    re_path(
        rf"{STUDY_PREFIX}/expert-drawings/$",
        expert_drawings.ExpertDrawingListView.as_view(),
        name="api-study-expert-drawings",
    ),
    re_path(rf"{STUDY_PREFIX}/pairs/$", study_results.PairListView.as_view(), name="api-study-pairs"),
    re_path(rf"{STUDY_PREFIX}/models/$", study_results.PhiListView.as_view(), name="api-study-models"),
    re_path(
        rf"{STUDY_PREFIX}/workers/$", study_results.ParticipantListView.as_view(), name="api-study-workers"
    ),
]
