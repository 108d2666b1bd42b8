import io
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support import invoke, make_corpus, parse_csv, run, write_csv

from tokgraph import Predictor, TokenGraphClassifier
from tokgraph.cli import main


def test_train_reports_what_it_read_and_equals_the_estimator(encoder, corpus, tmp_path):
    texts = [*corpus[0], "rain " * 30, "天气 很好", "no label", ""]
    labels = [*corpus[1], "Weather ", "weather", "", "food"]
    data = write_csv(tmp_path / "tickets.csv", texts, labels, ("Sentence", "Category"))
    result = invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder, "--max-length", 20)
    assert (result.exit_code, result.stdout) == (0, "")
    for part in ("62 labelled rows in 3", "no label", "no text", "Merged", "cut to 20", "unknown"):
        assert part in result.stderr
    assert "95% interval" in result.stderr
    model = TokenGraphClassifier(encoder=encoder, settings={"encoder.max_length": 20})
    with pytest.warns(UserWarning):
        model.fit(texts[:62], labels[:62])
    saved = TokenGraphClassifier.load(tmp_path / "m")
    np.testing.assert_allclose(saved.predict_proba(texts[:60]), model.predict_proba(texts[:60]))


def test_a_file_as_excel_saves_it_gives_the_same_model(encoder, corpus, model_folder, tmp_path):
    rows = ["Tickets;", "", "Text; LABEL ", *map(";".join, zip(*corpus, strict=True)), ";"]
    (tmp_path / "excel.csv").write_bytes("\r\n".join(rows).encode("utf-16"))
    invoke("train", tmp_path / "excel.csv", "-o", tmp_path / "m", "--encoder", encoder)
    assert (tmp_path / "m/model.json").read_text() == (model_folder / "model.json").read_text()


def test_positions_and_two_text_columns_give_the_same_model(
    encoder, corpus, model_folder, tmp_path
):
    rows = [f"{label},7,{text.replace(' ', ',', 1)}" for text, label in zip(*corpus, strict=True)]
    (data := tmp_path / "a.csv").write_text("\n".join(rows))
    texts = ["--no-header", "--text-column", 3, "--text-column", 4]
    invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder, *texts, "--label-column", 1)
    found, clean = (TokenGraphClassifier.load(folder) for folder in (tmp_path / "m", model_folder))
    np.testing.assert_allclose(found.predict_proba(corpus[0]), clean.predict_proba(corpus[0]))
    rows = parse_csv(invoke("predict", model_folder, data, *texts).stdout)
    assert [row["prediction"] for row in rows] == corpus[1]
    assert len(parse_csv(invoke("suggest", model_folder, data, "-n", 3, *texts).stdout)) == 3


def test_evaluate_takes_a_column_per_class(model_folder, tmp_path):
    (data := tmp_path / "a.csv").write_text("text,food,sport,new\nsoup,1,0,1\ngoal,0,1,1\n")
    options = ["--json", "--label-column", "food", "--label-column", "sport"]
    assert json.loads(invoke("evaluate", model_folder, data, *options).stdout)["accuracy"] == 1


def test_a_model_of_one_label_is_not_scored_on_several(model_folder, tmp_path):
    data = write_csv(tmp_path / "a.csv", ["soup", "goal", "cake"], ["food", "sport", "food;sport"])
    refused = invoke("evaluate", model_folder, data)
    assert (refused.exit_code, "row 4 has several labels" in refused.output) == (1, True)
    assert invoke("evaluate", model_folder, data, "--label-separator", "none").exit_code == 0


@pytest.mark.parametrize(
    "command", ["train DATA -o m --encoder ./no", "predict MODEL DATA --encoder no"]
)
def test_guesses_come_before_the_work_and_its_errors(command, model_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DATA").write_text("très bon\tpos\ndéçu là\tneg\n" * 3, "utf-16")
    *guesses, error = invoke(
        *command.replace("MODEL", str(model_folder)).split()
    ).output.splitlines()
    assert error.startswith("Error:")
    for part in ("utf-16", "no header", "the text from column"):
        assert sum(part in line.lower() for line in guesses) == 1


def test_labels_cannot_steer_the_terminal(encoder, corpus, tmp_path):
    labels = [f"\x1b]0;{label}\x07" for label in corpus[1]]
    data = write_csv(tmp_path / "a.csv", corpus[0], labels)
    said = invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder).output
    said += invoke("evaluate", tmp_path / "m", data).output
    assert "macro-F1" in said
    assert all(line.isprintable() for line in said.split("\n"))


def test_predict_answers_each_line_of_a_live_pipe(model_folder):
    command = [sys.executable, "-c", "from tokgraph.cli import main; main()", "predict"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([*command, model_folder, "-"], bufsize=0, **pipes)
    with ThreadPoolExecutor(1) as pool, process:
        try:
            for line, answer in (b"text", b"text,"), (b"rain", b"rain,weather"), (b"", None):
                process.stdin.write(line + b"\n")
                if answer:
                    assert pool.submit(process.stdout.readline).result(60).startswith(answer)
            process.stdout.close()  # as `head` does, while the input stays open
            process.stdin.write(b"goal\n")
            process.wait(60)
        finally:
            process.kill()
        assert process.stderr.read() == b""


def test_predict_keeps_a_corrected_output(model_folder, corpus_csv, tmp_path):
    invoke("predict", model_folder, corpus_csv, "-o", output := tmp_path / "out.csv")
    output.write_bytes(corrected := output.read_bytes().replace(b"food,0.", b"sport,0.", 1))
    assert "Choose another name" in invoke("predict", model_folder, corpus_csv, "-o", output).output
    assert output.read_bytes() == corrected


def test_train_takes_unlabelled_texts(encoder, corpus, corpus_csv, tmp_path):
    pool = make_corpus(150, seed=2)[0]
    (tmp_path / "pool.txt").write_text("\n".join(pool))
    options = ["--encoder", encoder, "--unlabelled", tmp_path / "pool.txt", "--seed", 4]
    options += ["--text-column", "text"]
    invoke("train", corpus_csv, "-o", tmp_path / "m", *options)
    model = TokenGraphClassifier(encoder=encoder, random_state=4).fit(*corpus, unlabelled=pool)
    saved = TokenGraphClassifier.load(tmp_path / "m")
    np.testing.assert_allclose(saved.predict_proba(pool), model.predict_proba(pool), atol=1e-3)


def test_predict_keeps_every_row_and_column(model_folder, tmp_path):
    texts, ids = ["rain snow", "", "\u200b", "=1+1", "goal\rteam"], ["007", "2", "3", "4", "5"]
    data = write_csv(tmp_path / "new.csv", ids, texts, ("id", "text"))
    rows = parse_csv(invoke("predict", model_folder, data).stdout_bytes.decode())
    assert list(rows[0]) == ["id", "text", "prediction", "confidence"]
    assert [row["id"] for row in rows] == ids
    assert [row["text"] for row in rows] == [*texts[:3], "'=1+1", texts[4]]
    assert [rows[n]["prediction"] for n in (0, 1, 2, 4)] == ["weather", "", "", "sport"]


def test_predict_gives_each_classs_probability_and_share_of_all_rows(model_folder):
    texts = ["rain snow", "storm wind today", "\u200b", "goal team"]
    result = invoke("predict", model_folder, "--probabilities", stdin="\n".join(texts))
    found = pd.read_csv(io.StringIO(result.stdout)).iloc[:, 3:]
    assert list(found) == ["probability_food", "probability_sport", "probability_weather"]
    np.testing.assert_allclose(found, Predictor.load(model_folder).predict_proba(texts), atol=1e-5)
    assert [line.split() for line in result.stderr.splitlines()[-4:]] == [
        ["weather", "2", "50%"],
        ["sport", "1", "25%"],
        ["(empty", "text)", "1", "25%"],
        ["Never", "predicted:", '"food".'],
    ]
    said = invoke("predict", model_folder, "--abstain", stdin="xqzj 0917").stderr
    assert "(abstained)  1    100%" in said


def test_predict_streams_standard_input_in_order(model_folder):
    texts = make_corpus(2100, seed=3)[0]
    result = invoke("predict", model_folder, "-", "--top-k", 9, stdin="\n".join(texts))
    rows = parse_csv(result.stdout)
    expected = -np.sort(-TokenGraphClassifier.load(model_folder).predict_proba(texts))
    found = [[float(row[f"confidence{k}"]) for k in ("", "_2", "_3")] for row in rows]
    assert [row["text"] for row in rows] == texts
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pd.read_csv),
        ("jsonl", lambda path: pd.read_json(path, lines=True)),
        ("parquet", pd.read_parquet),
        ("xlsx", pd.read_excel),
    ],
)
def test_predict_writes_the_format_of_the_name(suffix, read, model_folder, corpus_csv, tmp_path):
    for _ in range(2):  # its own earlier output may be replaced
        result = invoke("predict", model_folder, corpus_csv, "-o", tmp_path / f"out.{suffix}")
        assert (result.exit_code, result.stdout) == (0, "")
    table = read(tmp_path / f"out.{suffix}")
    assert table["prediction"].tolist() == table["label"].tolist()


def test_evaluate_counts_an_unseen_label_as_wrong_and_names_it(model_folder, tmp_path):
    texts = ["rain snow", "goal team", "bread soup", "rice cake", "wind"]
    data = write_csv(tmp_path / "test.csv", texts, ["Weather ", "sport", "food", "music", ""])
    result = invoke("evaluate", model_folder, data, "--json")
    scores = json.loads(result.stdout)
    assert (scores["accuracy"], scores["n"]) == (0.75, 4)
    assert scores["macro_f1"] == pytest.approx((1 + 1 + 2 / 3 + 0) / 4)
    assert scores["per_class"]["music"]["recall"] == 0
    assert '"music"' in result.stderr
    assert "accuracy  0.750" in invoke("evaluate", model_folder, data).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing.csv -o m", "missing.csv does not exist"),
        ("train DATA -o m --recipe best", 'no recipe "best"'),
        ("train DATA -o m --label-column stars", "Its columns are: text, label"),
        ("train DATA -o m --max-length 1", "encoder.max_length"),
        ("train DATA -o m --encoder ./missing", "is not a folder"),
        ("train DATA -o DATA", "is a file"),
        ("train DATA -o .", "holds something other"),
        ("predict missing DATA", "missing does not exist"),
        ("predict MODEL DATA -o DATA", "input"),
        ("predict MODEL DATA -o mine.csv", "mine.csv"),
        ("evaluate . DATA", "no model.json"),
        ("init .", "holds something else"),
        ("fetch snippets --from .", "was not found"),
    ],
)
def test_a_mistake_is_one_line(command, message, model_folder, corpus_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("mine")
    names = {"DATA": corpus_csv, "MODEL": model_folder}
    result = invoke(*(names.get(word, word) for word in command.split()))
    assert result.exit_code == 1
    assert message in result.output
    assert len(result.output.splitlines()) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_help_imports_nothing_heavy():
    output = run("tokgraph", "--help", PYTHONPROFILEIMPORTTIME=1)
    assert "predict" in output
    assert not [name for name in ("torch", "numpy", "pyarrow", "pydantic") if name in output]


def test_a_new_process_predicts_the_same_and_prints_nothing_else(model_folder, corpus, corpus_csv):
    table, shares = run("tokgraph", "predict", model_folder, corpus_csv).split("Predicted for")
    assert len(shares.splitlines()) == 4
    rows = parse_csv(table)
    expected = TokenGraphClassifier.load(model_folder).predict_proba(corpus[0]).max(1)
    np.testing.assert_allclose([float(row["confidence"]) for row in rows], expected, atol=1e-5)


def test_no_network_is_one_line(corpus_csv, tmp_path):
    with socket.socket() as closed:  # bound but not listening, so it refuses at once
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        command = ["tokgraph", "train", corpus_csv, "-o", tmp_path / "m"]
        output = run(*command, fails=True, HF_ENDPOINT=hub, HF_HOME=tmp_path / "hf")
    assert output.startswith("Error: Cannot get the encoder")
    assert len(output.splitlines()) == 1


def test_a_model_remembers_its_text_column(corpus, encoder, tmp_path):
    rows = (f"{text},goal team,{label}" for text, label in zip(*corpus, strict=True))
    (data := tmp_path / "in.csv").write_text("\n".join(["subject,body,label", *rows]))
    invoke("train", data, "-o", tmp_path / "m", "--encoder", encoder, "--text-column", "subject")
    for flags, expected in (([], corpus[1]), (["--text-column", "body"], ["sport"] * 60)):
        found = parse_csv(invoke("predict", tmp_path / "m", data, *flags).stdout)
        assert [row["prediction"] for row in found] == expected
    assert json.loads(invoke("evaluate", tmp_path / "m", data, "--json").stdout)["accuracy"] == 1
    sheet = parse_csv(invoke("suggest", tmp_path / "m", data, "-n", 3).stdout)
    assert {row["text"] for row in sheet} < set(corpus[0])


def test_train_and_suggest_keep_nothing_unasked(corpus_csv, encoder, tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "TOKGRAPH_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    invoke("train", corpus_csv, "-o", "m", "--encoder", encoder, "--prefix", "a: ")
    assert invoke("suggest", "m", corpus_csv, "-n", 2).exit_code == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    assert TokenGraphClassifier.load("m").model_.encoder.prefix == "a: "


def test_labels_neither_steer_a_terminal_nor_crash_a_narrow_one(classifier, corpus, tmp_path):
    labels = [f"\x1b]0;x\x07天{label}" for label in corpus[1]]
    classifier().fit(corpus[0], labels).save(tmp_path / "m")
    data, runner = write_csv(tmp_path / "in.csv", corpus[0], labels), CliRunner(charset="cp1252")
    for command in (["evaluate", data], ["explain", "rain 😍"]):
        arguments = [command[0], str(tmp_path / "m"), str(command[1])]
        result = runner.invoke(main, arguments, color=True, catch_exceptions=False)
        assert "\\u5929weather" in result.stdout
        assert "\x1b]" not in result.output
    ours, theirs = os.openpty()
    program = Path(sys.executable).with_name("tokgraph")
    subprocess.run([program, "predict", tmp_path / "m"], input=b"rain", stdout=theirs, check=True)
    os.close(theirs)
    assert " ]0;x 天weather" in os.read(ours, 4096).decode()
    os.close(ours)


def test_a_terminated_predict_leaves_no_draft(model_folder, tmp_path):
    command = [Path(sys.executable).with_name("tokgraph"), "predict", model_folder, "-o", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"rain\n")
        while not list(tmp_path.glob("*/out.csv")):
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait() == 143
    assert not list(tmp_path.iterdir())
