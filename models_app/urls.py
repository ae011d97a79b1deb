from django.urls import path

from models_app.views import datasets, experiments, jobs, tokens

urlpatterns = [
    path("datasets/", datasets.dataset_list, name="dataset-list"),
    path("datasets/new/", datasets.dataset_create, name="dataset-new"),
    path("datasets/<int:pk>/", datasets.dataset_detail, name="dataset-detail"),
    path("datasets/<int:pk>/reading/", datasets.dataset_reimport, name="dataset-reimport"),
    path("datasets/<int:pk>/kinds/", datasets.dataset_set_kinds, name="dataset-kinds"),
    path("datasets/<int:pk>/target/", datasets.dataset_check_target, name="dataset-target"),
    path("datasets/<int:pk>/table.<file_format>", datasets.dataset_download, name="dataset-download"),
    path("datasets/<int:pk>/settings/", datasets.dataset_settings, name="dataset-settings"),
    path("datasets/<int:pk>/share/", datasets.dataset_share, name="dataset-share"),
    path("datasets/<int:pk>/delete/", datasets.dataset_delete, name="dataset-delete"),
    *(
        path(f"datasets/<int:pk>/{kind}/", experiments.experiment_create, {"kind": kind}, name=f"{kind}-new")
        for kind in experiments.FORM_CLASSES
    ),
    path("experiments/", experiments.experiment_list, name="experiment-list"),
    path("experiments/new/", experiments.experiment_select_dataset, name="experiment-new"),
    path("experiments/compare/", experiments.experiment_compare, name="experiment-compare"),
    path("experiments/<int:pk>/", experiments.experiment_detail, name="experiment-detail"),
    path("experiments/<int:pk>/files/<filename>", experiments.experiment_download, name="experiment-file"),
    path("experiments/<int:pk>/rerun/", experiments.experiment_rerun, name="experiment-rerun"),
    path(
        "experiments/<int:pk>/save-filled/", experiments.experiment_save_filled, name="experiment-save-filled"
    ),
    path("experiments/<int:pk>/delete/", experiments.experiment_delete, name="experiment-delete"),
    path("experiments/<int:pk>/predict/", experiments.experiment_predict, name="experiment-predict"),
    path("predictions/<int:pk>/download/", experiments.prediction_download, name="prediction-download"),
    path("jobs/", jobs.job_list, name="job-list"),
    path("jobs/<int:pk>/", jobs.job_detail, name="job-detail"),
    path("jobs/<int:pk>/progress/", jobs.job_progress, name="job-progress"),
    path("jobs/<int:pk>/cancel/", jobs.job_cancel, name="job-cancel"),
    path("jobs/<int:pk>/retry/", jobs.job_retry, name="job-retry"),
    path("tokens/", tokens.token_list, name="token-list"),
    path("tokens/<int:pk>/revoke/", tokens.token_revoke, name="token-revoke"),
]
