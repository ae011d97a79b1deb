import json

import pandas as pd
import pytest

from tests.wixlib.multilabel.factories import LABELS
from wixlib.multilabel import hamming_loss
from wixlib_site.cli import main

pytestmark = pytest.mark.usefixtures("small_forests")

C45_COMMAND = ["multilabel", "songs.csv", "--labels", "happy, calm,loud", "--learner", "c45"]
C45_COMMAND += ["--include", "genre"]  # it determines `loud`


@pytest.fixture
def directory(songs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    songs[:120].to_csv("songs.csv", index=False)
    songs[120:].drop(columns=LABELS).to_csv("new.csv", index=False)
    return tmp_path


def run_json_command(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_command_trains_saves_and_predicts(directory, songs, capsys):
    assert (
        main([*C45_COMMAND, "--predict", "new.csv", "--out", "a.csv", "--save", "p.zip", "--plot", "p.svg"])
        == 0
    )
    assert "C4.5, binary relevance: 5-fold cross-validation" in capsys.readouterr().out
    assert hamming_loss(songs[LABELS][120:], pd.read_csv("a.csv")[LABELS]) < 0.1
    assert list(pd.read_csv("a.csv"))[3:] == [f"probability_{label}" for label in LABELS]
    assert main(["predict", "p.zip", "new.csv", "--out", "b.csv"]) == 0
    assert (directory / "a.csv").read_bytes() == (directory / "b.csv").read_bytes()
    assert "Seconds to train and predict" in (directory / "p.svg").read_text()


def test_command_predicts_unlabelled_test_file(directory, songs, capsys):
    summary = run_json_command(capsys, *C45_COMMAND, "--test", "new.csv")
    assert summary["scored_on"] == "held-out rows"
    assert hamming_loss(songs[LABELS][120:], summary["predictions"]) < 0.1
    assert (pd.DataFrame(summary["probabilities"]) > 0.5).to_numpy().tolist() == summary["predictions"]


def test_command_applies_split_options(directory, songs, capsys):
    songs.assign(copy=songs.calm, batch=songs.index // 8).to_csv("songs.csv", index=False)
    assert list(run_json_command(capsys, *C45_COMMAND)["leaks"]) == ["copy"]
    summary = run_json_command(capsys, *C45_COMMAND, "--include", "copy", "--group-column", "batch")
    assert (list(summary["leaks"]), summary["group_column"]) == ([], "batch")


def test_command_does_not_train_on_copies_of_test_rows(directory, songs, capsys):
    for start in 100, 120:
        songs[start:].to_csv("test.csv", index=False)
        summary = run_json_command(capsys, *C45_COMMAND, "--no-tune", "--test", "test.csv")
        assert summary["train_rows"] == start
        assert any("copy or subject: 20 rows" in finding for finding in summary["findings"]) == (start == 100)
    assert main([*C45_COMMAND, "--test", "songs.csv"]) == 2


def test_command_rejects_huge_sentinel_values(directory, songs, capsys):
    songs.dropna().assign(noise=songs.noise.clip(upper=1).replace(1, 1.79e308)).to_csv(
        "songs.csv", index=False
    )
    assert main(C45_COMMAND[:4]) == 2
    assert "If they encode missing values" in capsys.readouterr().err


def test_command_selects_xml_with_longest_matching_stem(directory, capsys):
    (directory / "songs.csv").rename("my-songs_train.csv")
    for name, label in ("my.xml", "happy"), ("My-Songs.XML", "calm"), ("my-song.xml", "loud"):
        (directory / name).write_text(f'<labels><label name="{label}"/></labels>')
    assert run_json_command(capsys, "multilabel", "my-songs_train.csv", "--learner", "mlknn")["labels"] == [
        "calm"
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (C45_COMMAND[:2], "could be labels: “happy”, “calm”, “loud”"),
        ([*C45_COMMAND, "--out", "a.csv"], "Add --predict FILE"),
        ([*C45_COMMAND, "--save", "songs.csv"], "would replace another file"),
        ([*C45_COMMAND, "--plot", "a.gif"], "end in .svg or .png"),
        ([*C45_COMMAND, "--test", "absent.csv", "--out", "a.xlsx"], "does not write “.xlsx” files"),
        ([*C45_COMMAND, "--labels", "absent.xml"], "absent.xml"),
        ([*C45_COMMAND, "--members", "mlknn"], "requires a blend"),
    ],
)
def test_command_rejects_invalid_arguments(directory, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "labels", "columns"),
    [("emotions-train", 6, 72), ("flags-train", 7, 19), ("medical-train", 45, 1449)],
)
@pytest.mark.slow
def test_command_reads_mulan_files_without_options(data_directory, capsys, file, labels, columns):
    summary = run_json_command(capsys, "multilabel", data_directory / "multilabel" / f"{file}.arff")
    assert (len(summary["labels"]), summary["columns"], summary["learner"]) == (
        labels,
        columns,
        "auto-hamming",
    )
    assert summary["hamming_loss"] < summary["constant"]["hamming_loss"]


def test_command_handles_meka_file_with_unknown_labels(data_directory, capsys):
    known, unknown = (data_directory / "multilabel" / f"Music{end}.arff" for end in ("", "_missing_classes"))
    summary = run_json_command(capsys, "multilabel", known, "--test", unknown, "--learner", "mlknn")
    assert summary["labels"][0] == "amazed-suprised"
    assert len(summary["predictions"]) == summary["train_rows"] + summary["test_rows"]
    assert main(["multilabel", str(unknown)]) == 2
    assert "0 rows with a known label" in capsys.readouterr().err
