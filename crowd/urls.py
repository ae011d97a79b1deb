from django.urls import include, path

from crowd.views import gallery, payments, recruitments, results, studies, submissions, visits

dashboard_patterns = [
    path("studies/", studies.study_list, name="study-list"),
    path("studies/new/", studies.study_create, name="study-new"),
    path("studies/classes/", studies.target_class_list, name="study-classes"),
    path("studies/import/", results.archive_import, name="study-import"),
    path("studies/<int:pk>/", studies.study_detail, name="study-detail"),
    path("studies/<int:pk>/open/", studies.study_change_state, {"action": "open"}, name="study-open"),
    path("studies/<int:pk>/pause/", studies.study_change_state, {"action": "pause"}, name="study-pause"),
    path("studies/<int:pk>/close/", studies.study_change_state, {"action": "close"}, name="study-close"),
    path("studies/<int:pk>/preview/", studies.study_preview, name="study-preview"),
    path("studies/<int:pk>/simulate/", studies.study_simulate, name="study-simulate"),
    path("studies/<int:pk>/clear-simulated/", studies.study_clear_simulated, name="study-clear-simulated"),
    path("studies/<int:pk>/plots/", gallery.pair_list, name="study-pairs"),
    path("studies/<int:pk>/drawings/", gallery.model_list, name="study-models"),
    path("studies/<int:pk>/drawings.json", results.drawings_download, name="study-drawings-file"),
    path("studies/<int:pk>/workers/", gallery.participant_list, name="study-workers"),
    path("studies/<int:pk>/results/", results.study_results, name="study-results"),
    path("studies/<int:pk>/archive/", results.archive_export, name="study-archive"),
    path("studies/<int:pk>/archive.zip", results.archive_download, name="study-archive-file"),
    path("studies/<int:pk>/settings/", studies.study_settings, name="study-settings"),
    path("studies/<int:pk>/delete/", studies.study_delete, name="study-delete"),
    path("studies/models/<int:pk>/", gallery.model_detail, name="model-detail"),
    path("studies/models/<int:pk>/exclusion/", gallery.model_exclusion, name="model-exclusion"),
    path("studies/workers/<int:pk>/exclusion/", gallery.participant_exclusion, name="worker-exclusion"),
    path("studies/<int:pk>/recruiting/", recruitments.show_recruitment, name="study-recruiting"),
    path("studies/<int:pk>/recruiting/set-up/", recruitments.edit_draft, name="study-recruiting-set-up"),
    path("studies/<int:pk>/recruiting/launch/", recruitments.launch_recruitment, name="study-launch"),
    path("studies/<int:pk>/recruiting/extend/", recruitments.extend_recruitment, name="study-extend"),
    path("studies/<int:pk>/recruiting/check/", recruitments.check_platform, name="study-check-platform"),
    path("studies/<int:pk>/recruiting/erase-ids/", recruitments.erase_platform_ids, name="study-erase-ids"),
    path("studies/<int:pk>/recruiting/retry/", payments.retry_payments, name="study-retry-payments"),
    path("studies/<int:pk>/payments/", payments.list_payments, name="study-payments"),
    path("studies/<int:pk>/payments.csv", payments.download_payment_sheet, name="study-payment-sheet"),
    path("studies/<int:pk>/codes/", payments.check_codes, name="study-codes"),
    path("payments/", payments.list_payments, name="payment-list"),
    path("payments/<int:pk>/settle/", payments.settle_payment, name="payment-settle"),
    path("studies/<int:pk>/review/", submissions.show_review_queue, name="study-review"),
    path("submissions/<int:pk>/review/", submissions.review_submission, name="submission-review"),
]

urlpatterns = [
    path("s/<slug:key>/", visits.enter_study, name="study-entry"),
    path("draw/", visits.show_visit, name="visit"),
    path("admin/", include(dashboard_patterns)),
]
