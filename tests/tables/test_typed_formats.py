"""Workbooks, Parquet files and data sets."""

import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import datasets
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read_in_process

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.corpus import read_corpus, read_texts


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def dataset():
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])}
    columns = {"text": ["a", "b", "c"], "label": [1, 0, -1]}
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    rows = [["Survey"], [], [None, "Text", "Label"], [None, "a", 3], [], [None, 42, 10]]
    corpus = read_corpus(save_workbook(tmp_path / "a.xlsx", About=[["Read me"]], Data=rows))
    assert (corpus.texts, corpus.labels, corpus.rows) == (["a", "42"], [3, 10], [4, 6])
    assert '"Data"' in corpus.notes[0]


def test_formulas_give_their_saved_result_and_errors_nothing(tmp_path):
    rows = [["=A9", "x"], ["=1+1", "x"], ["#N/A", "y"], ["a", "#N/A"], ["b", "=B9"]]
    draft = save_workbook(tmp_path / "draft.xlsx", Data=[["text", "label"], *rows])
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<f>1+1</f>", b"<f>1+1</f><v>2</v>"))
    corpus = read_corpus(tmp_path / "a.xlsx")
    assert (corpus.texts, corpus.labels) == (["2", "a", "b"], ["x", None, None])
    assert ["2 rows" in note for note in corpus.notes] == [True, True]


def test_zip_bomb(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(30_000_000))
    with pytest.raises(TokgraphError, match="unpacks to more than 20 MB, the limit"):
        read_corpus(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_wrong_format(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(TokgraphError, match=name):
        read_corpus(tmp_path / name)


def test_parquet_keeps_integer_labels(tmp_path):
    columns = {"text": ["a", None, "b", "c"], "label": [42, 3, None, 3]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    corpus = read_corpus(tmp_path / "a.parquet")
    assert (corpus.labels, corpus.rows) == ([42, None, 3], [1, 3, 4])


def test_class_labels_give_their_names(tmp_path, dataset):
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "one")
    datasets.DatasetDict(test=dataset.select([0]), train=dataset).save_to_disk(tmp_path / "two")
    for name in ("a.parquet", "one", "two"):
        assert read_corpus(tmp_path / name).labels == ["yes", "no", None]
    assert read_texts(tmp_path / "two" / "test") == ["a"]


def test_several_splits_and_none_to_train_on(tmp_path, dataset):
    datasets.DatasetDict(dev=dataset, test=dataset).save_to_disk(tmp_path)
    with pytest.raises(TokgraphError, match="splits are dev, test"):
        read_corpus(tmp_path)


def test_hub_address(tmp_path, monkeypatch, dataset):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    (tmp_path / "owner/name").mkdir(parents=True)
    dataset.to_parquet("owner/name/train.parquet")
    dataset.select([1]).to_parquet("owner/name/test.parquet")
    assert read_corpus("hf:owner/name").labels == ["yes", "no", None]
    assert read_texts("hf:owner/name:test") == ["b"]
    with pytest.raises(TokgraphError, match="hf:owner/name:tset cannot be read.*test"):
        read_texts("hf:owner/name:tset")
    assert not list((tmp_path / "cache").rglob("*.arrow"))  # it was streamed


def test_hub_subsets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    (folder := tmp_path / "owner/sets").mkdir(parents=True)
    card = "".join(f"- config_name: {name}\n  data_files: {name}.csv\n" for name in ("de", "en"))
    (folder / "README.md").write_text(f"---\nconfigs:\n{card}---\n")
    for name in ("de", "en"):
        (folder / f"{name}.csv").write_text(f"text,label\nin {name},x\n")
    assert read_texts("hf:owner/sets/en") == read_texts("hf:owner/sets/en:train") == ["in en"]
    with pytest.raises(TokgraphError, match=r"'de', 'en'.*/SUBSET"):
        read_texts("hf:owner/sets")


def test_a_gated_data_set_says_to_log_in(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        said = read_in_process("hf:owner/name", HF_ENDPOINT=address, HF_HOME=str(tmp_path))
        hub.shutdown()
    assert "gated dataset" in said
    assert "hf auth login" in said


def test_local_paths_are_never_tried_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "load_dataset", pytest.fail)
    for name in ("owner/name", "a.csv", "a.xlsx", "a.parquet"):
        with pytest.raises(TokgraphError, match=f"{name} does not exist"):
            read_corpus(name)
    with pytest.raises(TokgraphError, match="is a folder"):
        read_corpus(tmp_path)
