from models_app.api.views import datasets, experiments, jobs, predictions, tokens
from models_app.api.views.base import Router

router = Router()
router.register("datasets", datasets.DatasetViewSet, "dataset")
router.register("experiments", experiments.ExperimentViewSet, "experiment")
router.register("predictions", predictions.PredictionViewSet, "prediction")
router.register("tokens", tokens.TokenViewSet, "token")
router.register("jobs", jobs.JobViewSet, "job")

urlpatterns = router.urls
