import csv
import io
import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from models_app.models import Dataset, Experiment, Heartbeat, Prediction
from models_app.services.experiments import start_imputation
from models_app.services.predictions import predict_rows
from tests.support.factories import (
    make_churn_frame,
    make_dataset,
    make_reported_experiment,
    make_study,
    make_upload,
    run_comparison,
)
from tests.support.http import get_body, get_page_text
from wixlib.experiments import ReportTable
from wixlib.experiments.latex import escape_latex, render_latex_table
from wixlib.predictors import load_predictor

SPECIAL_TEXT = "=<token_client>alert(1)</token_client> $a_b$ & 5% \\input{x}"


def download_file(client, experiment, name):
    return get_body(client.get(f"/admin/experiments/{experiment.pk}/files/{name}"))


@pytest.mark.slow
def test_filled_copy_is_saved_and_its_study_uses_source(signed_in, researcher, run_jobs):
    dataset = make_dataset(researcher, make_churn_frame(300))
    fields = {"method": "correlation", "target": "churn", "hide": 20, "seed": 3, "ignore": "visits"}
    signed_in.post(f"/admin/datasets/{dataset.pk}/imputation/", fields)
    run_jobs()
    experiment = Experiment.objects.get()
    assert (experiment.parameters["hide"], experiment.parameters["methods"]) == (0.2, ["correlation"])
    assert experiment.parameters["ignore"] == ["visits"]
    assert "correlation recovered" in get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))
    filled = pd.read_csv(io.BytesIO(download_file(signed_in, experiment, "filled.csv")))
    assert (len(filled), filled.income.isna().sum()) == (300, 0)

    signed_in.post(f"/admin/experiments/{experiment.pk}/save-filled/")
    run_jobs()
    copy = Dataset.objects.get(source=dataset)
    assert (copy.filled_by, copy.row_count, copy.columns[1]["missing"]) == ("correlation", 300, 0)
    assert f"by correlation in experiment {experiment.pk}" in get_page_text(
        signed_in.get(f"/admin/datasets/{copy.pk}/")
    )
    problem = make_study(copy).problem
    assert (problem.imputer, problem.data_hash) == ("correlation", dataset.data_hash)

    change = {"table": dataset.data_hash, "kind-2": "nominal"}
    response = signed_in.post(f"/admin/datasets/{dataset.pk}/kinds/", change, follow=True)
    assert "A filled copy was made from this table" in get_page_text(response)


@pytest.mark.slow
def test_comparison_reruns_identically_and_predicts_file(study, signed_in, run_jobs):
    first = run_comparison(study)
    first.problem.phis.update(exclusion="changed my mind")
    signed_in.post(f"/admin/experiments/{first.pk}/rerun/")
    run_jobs()
    record = json.loads(download_file(signed_in, first, "report.json"))
    assert json.loads(download_file(signed_in, Experiment.objects.latest("pk"), "report.json")) == record
    assert (record["drawn_by"], len(record["model_ids"])) == ("simulated", 6)
    assert record["data_hash"] == study.problem.dataset.data_hash
    assert "xgboost" in record["versions"]

    pd.testing.assert_frame_equal(
        pd.read_csv(io.BytesIO(download_file(signed_in, first, "matrix.csv"))),
        pd.read_parquet(io.BytesIO(download_file(signed_in, first, "matrix.parquet"))),
        check_dtype=False,
    )

    rows = make_churn_frame(50, seed=9).drop(columns="churn")
    url = f"/admin/experiments/{first.pk}/predict/"
    signed_in.post(url, {"file": make_upload(rows.iloc[:, ::-1].to_csv(index=False, sep=";"))})
    signed_in.post(url, {"file": make_upload("a,b\n1,2\n")})
    run_jobs()
    prediction = Prediction.objects.earliest("pk")
    predictions = pd.read_csv(
        io.BytesIO(get_body(signed_in.get(f"/admin/predictions/{prediction.pk}/download/")))
    )
    pd.testing.assert_frame_equal(
        predictions.drop(columns="row"),
        load_predictor(download_file(signed_in, first, "predictor.zip")).predict(rows),
    )
    assert "lack columns that the predictor needs" in get_page_text(signed_in.get(url))


def test_experiment_is_cancelled_retried_and_shows_error(dataset, signed_in, run_jobs):
    Heartbeat.objects.all().delete()  # a lease thread writes outside its test's transaction
    experiment = start_imputation(dataset, dataset.owner)
    Experiment.objects.update(parameters={"column": "city"})  # fails in the job
    page, job = f"/admin/experiments/{experiment.pk}/", f"/admin/jobs/{experiment.job_id}/"
    assert "wixlib worker" in signed_in.get(job + "progress/").json()["status_message"]
    assert "Cancel it first" in get_page_text(signed_in.post(page + "delete/", follow=True))

    signed_in.post(job + "cancel/")
    run_jobs()
    assert ": cancelled" in get_page_text(signed_in.get(page))

    signed_in.post(job + "retry/")
    run_jobs()
    assert "has no curve to draw" in get_page_text(signed_in.get(page))
    assert "has no curve to draw" in get_page_text(signed_in.get("/admin/"))


def test_compare_page_aligns_scores_and_marks_differences(dataset, signed_in):
    first, second = (
        make_reported_experiment(dataset, score=0.25),
        make_reported_experiment(dataset, score=0.75, seed=4),
    )
    text = get_page_text(signed_in.get("/admin/experiments/compare/", {"id": [first.pk, second.pk]}))
    assert "plain 0.250 0.750" in text
    assert "Seed (marked) 0 4" in text
    assert "Dataset Churn Churn" in text
    table = signed_in.get(
        "/admin/experiments/compare/", {"id": [first.pk, second.pk], "file": "table-scores-1.csv"}
    )
    assert get_body(table).decode().splitlines()[1] == "plain,0.25,0.75"


def test_user_text_is_escaped_in_pages_and_downloads(signed_in, researcher):
    frame = make_churn_frame(100).rename(columns={"age": SPECIAL_TEXT}).replace("Lyon", SPECIAL_TEXT)
    dataset = make_dataset(researcher, frame, name=SPECIAL_TEXT)
    experiment = make_reported_experiment(dataset, SPECIAL_TEXT, with_figure=True)

    for page in (
        "",
        "datasets/",
        f"datasets/{dataset.pk}/",
        f"datasets/{dataset.pk}/imputation/",
        "jobs/",
        "experiments/",
        f"experiments/{experiment.pk}/",
    ):
        response = signed_in.get(f"/admin/{page}")
        assert "<token_client>alert" not in response.text
        assert SPECIAL_TEXT in get_page_text(response)

    cells = list(csv.reader(io.StringIO(download_file(signed_in, experiment, "table-scores.csv").decode())))
    assert cells == [["Method", f"'{SPECIAL_TEXT}"], [f"'{SPECIAL_TEXT}", "0.25"], ["mean", "-1.5"]]
    latex = download_file(signed_in, experiment, "table-scores.tex").decode()
    assert r"\$a\_b\$ \& 5\% \textbackslash{}input\{x\}} & \textbf{0.250} \\" in latex
    figure = ElementTree.fromstring(download_file(signed_in, experiment, "figure-chart.svg"))
    assert [text.text for text in figure.findall(".//{*}text")] == [SPECIAL_TEXT]
    assert download_file(signed_in, experiment, "figure-chart.png").startswith(b"\x89PNG")


@given(st.text("\\{}$&#^_%~[]*\n\r\0 a"))
def test_escape_latex_removes_special_characters(text):
    remainder = escape_latex(text)
    for escaped_sequence in (
        r"\textbackslash{}",
        r"\textasciitilde{}",
        r"\textasciicircum{}",
        "{[}",
        "{]}",
        "{*}",
        *(f"\\{character}" for character in "&%$#_{}"),
    ):
        remainder = remainder.replace(escaped_sequence, "")
    assert set(remainder) <= {" ", "a"}


@pytest.mark.parametrize("name", ["table-scores.pdf", "..", "predictor.zip"])
def test_download_of_unknown_file_returns_404(dataset, signed_in, name):
    assert (
        signed_in.get(f"/admin/experiments/{make_reported_experiment(dataset).pk}/files/{name}").status_code
        == 404
    )


@pytest.mark.slow
def test_mulan_upload_trains_and_predicts_labels(signed_in, run_jobs):
    frame = make_churn_frame(120)
    frame = frame[["age", "rating"]].assign(young=(frame.age < 40) * 1, glad=(frame.rating > 3.5) * 1)
    attributes = ["age numeric", "rating numeric", "young {0,1}", "glad {0,1}"]
    header = "\n@attribute ".join(["@relation r", *attributes]) + "\n@data\n"
    xml = '<labels><label name="young"/><label name="glad"/></labels>'
    files = {
        "file": make_upload(header + frame.to_csv(index=False, header=False), "r.arff"),
        "labels_file": make_upload(xml),
    }
    signed_in.post("/admin/datasets/new/", files)
    run_jobs()
    url = f"/admin/datasets/{Dataset.objects.get().pk}/multilabel/"
    selected_labels = signed_in.get(url).context["form"]["labels"].value()
    assert selected_labels == ["young", "glad"]

    signed_in.post(
        url, {"labels": selected_labels, "scope": "auto", "optimize": "f1", "learners": "mlknn", "seed": 0}
    )
    run_jobs()
    experiment = Experiment.objects.get()
    assert "MLkNN" in get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))
    rows = predict_rows(experiment, [{"age": 20, "rating": 2}, {"age": 60, "rating": 5}])
    assert [(row["young"], row["glad"]) for row in rows] == [(1, 0), (0, 1)]
    assert rows[0]["probability_young"] > 0.5 > rows[1]["probability_young"]


def test_nan_score_is_stored_as_null(dataset):
    assert make_reported_experiment(dataset, score=float("nan")).report["tables"][0]["rows"][0] == [
        "plain",
        None,
    ]


@pytest.mark.parametrize(("rows", "environment"), [(35, "tabular"), (36, "longtable")])
def test_long_latex_table_uses_longtable(rows, environment):
    latex = render_latex_table(ReportTable("rows", "Rows", ["Number"], [[number] for number in range(rows)]))
    assert rf"\begin{{{environment}}}{{r}}" in latex
    assert f"\n{rows - 1} \\\\\n\\bottomrule\n\\end{{{environment}}}" in latex


def test_multilabel_form_lists_only_label_columns(signed_in, run_jobs):
    rows = "".join(f"{n},{'FM'[n % 2]},{('no', 'Yes')[n % 3 == 0]},{n % 2},{n % 2 + 1}\n" for n in range(30))
    signed_in.post("/admin/datasets/new/", {"file": make_upload("age,sex,ill,tall,grade\n" + rows)})
    run_jobs()
    form = signed_in.get(f"/admin/datasets/{Dataset.objects.get().pk}/multilabel/").context["form"]
    assert [name for name, _ in form.fields["labels"].choices] == ["ill", "tall"]


def test_small_number_is_not_formatted_as_zero():
    table = ReportTable("tests", "Tests", ["p"], [[0.0002], [0.0006], [0.0], [-0.0002]])
    assert table.format_rows() == [["<0.001"], ["0.001"], ["0.000"], ["0.000"]]
    assert r"\textless{}0.001" in render_latex_table(table)


@pytest.mark.slow
def test_simulated_comparison_is_marked_in_filenames_and_listed_with_warning(dataset, signed_in):
    experiment = run_comparison(make_study(dataset))
    download = signed_in.get(reverse("experiment-file", args=[experiment.pk, "table-arms.csv"]))
    assert f"experiment-{experiment.pk}-simulated-table-arms.csv" in download["Content-Disposition"]
    assert get_body(download)

    assert Experiment.objects.for_list_view().get().finding == experiment.report["findings"][0]
    first_test = experiment.report["summary"]["comparisons"][0]["sentence"]
    experiment.report["findings"] = ["All 6 models came from simulated drawers.", first_test]  # as in 0.1.0
    experiment.save()
    assert Experiment.objects.for_list_view().get().finding == first_test
    experiment.report["findings"].insert(0, "These figures may be too prediction.")
    experiment.save()
    assert "These figures may be too prediction." in get_page_text(signed_in.get("/admin/experiments/"))
