"""Outputs: what they hold, and what they may replace."""

import csv
import datetime
import json
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import pairs

from tokgraph.base.errors import TokgraphError
from tokgraph.tables import limits
from tokgraph.tables.corpus import read_corpus
from tokgraph.tables.formulas import guard, unguard
from tokgraph.tables.reader import open_table
from tokgraph.tables.sheets import AS_UNCERTAIN, AT_RANDOM, DRAWN, Sheet
from tokgraph.tables.writer import open_writer

ADDED = {"prediction": int, "confidence": float}
SHEET = {"label": str}
SUFFIXES = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
TEXTS = [
    "=1+1",
    "'=1",
    "<script>",
    "a\rb\nc\td",
    '"é😀"',
    "\x00\x1b",
    "_x000D_",
    "#N/A",
    "",
    " -x ",
]


def save_texts(folder, texts, **others):
    path = folder / "input.jsonl"
    path.write_text("".join(json.dumps({"text": text, **others}) + "\n" for text in texts))
    return path


def write(source, path, added=ADDED, values=(-3, 0.5)):
    with open_table(source) as table, open_writer(path, table, added) as writer:
        for row in table.rows:
            writer.write([[*row.cells, *values]])
    return path


def read_back(path):
    with open_table(path, encoding="utf-8") as table:
        return [row.text for row in table.rows]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_texts_survive_and_an_earlier_output_is_replaced(tmp_path, suffix):
    path = write(save_texts(tmp_path, ["old"]), tmp_path / f"out{suffix}")
    assert read_back(write(save_texts(tmp_path, TEXTS), path)) == TEXTS


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_rows(tmp_path, suffix):
    (tmp_path / "a.csv").write_text("text\n")
    path = write(tmp_path / "a.csv", tmp_path / f"out{suffix}")
    assert path.stat().st_size == 0 if suffix == ".jsonl" else read_back(path) == []


def test_standard_output(tmp_path, capsys):
    write(save_texts(tmp_path, ["é", "a\rb"]), None, values=(np.int64(3), None))
    assert capsys.readouterr().out == 'text,prediction,confidence\né,3,\n"a\rb",3,\n'


def test_csv_is_safe_in_excel(tmp_path):
    texts = ["=1+1", "@you", "+a", "\t=1", "-5", "+1.5e3", "'tis", "a;=1"]
    path = write(save_texts(tmp_path, texts, **{"=A1": 1}), tmp_path / "out.csv")
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:2] == ["\ufefftext", "'=A1"]
    assert [row[0] for row in rows] == ["'" + text for text in texts[:4]] + texts[4:]
    assert rows[0][2] == "-3"
    assert '"a;=1"' in path.read_text(encoding="utf-8")


def test_workbook_holds_no_formula_and_no_rounded_id(tmp_path):
    path = write(save_texts(tmp_path, ["=1+1"], id=2**60), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(path).active[2]
    assert [cell.value for cell in cells] == ["=1+1", str(2**60), -3, 0.5]
    assert cells[0].data_type == "s"


def test_workbook_limits(tmp_path, monkeypatch):
    with pytest.raises(TokgraphError, match="row 2.*32,767"):
        write(save_texts(tmp_path, ["x" * 40_000]), tmp_path / "out.xlsx")
    monkeypatch.setattr(limits, "MAX_XLSX_ROWS", 3)
    with pytest.raises(TokgraphError, match="more than 3 rows"):
        write(save_texts(tmp_path, "abc"), tmp_path / "out.xlsx")
    assert not (tmp_path / "out.xlsx").exists()


def test_typed_columns(tmp_path):
    source = pa.table(
        {
            "text": ["a", "b"],
            "id": pa.array([None, 2], pa.int16()),
            "score": [float("nan"), 1.5],
            "tags": [["x"], []],
            "kind": pa.array(["u", "v"]).dictionary_encode(),
            "when": [datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC), None],
        }
    )
    pq.write_table(source, tmp_path / "a.parquet")
    for suffix in SUFFIXES:
        write(tmp_path / "a.parquet", tmp_path / f"out{suffix}")
    result = pq.read_table(tmp_path / "out.parquet")
    assert result.schema.types == [*source.schema.types, pa.int64(), pa.float64()]
    assert result["when"] == source["when"]
    first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (first["score"], first["tags"], first["prediction"]) == (None, ["x"], -3)


def test_clashing_names_lose_nothing(tmp_path):
    source = save_texts(tmp_path, ["a"], prediction="old", input_prediction="older")
    assert json.loads(write(source, tmp_path / "out.jsonl").read_text()) == {
        "text": "a",
        "input_input_prediction": "old",
        "input_prediction": "older",
        "prediction": -3,
        "confidence": 0.5,
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("input.jsonl", "the input itself"),
        (".", "is a folder"),
        ("out.doc", "must end in"),
        ("corpus.csv", "already holds"),
        ("corpus.xlsx", "already holds"),
        ("checked.csv", "already holds"),
        ("corpus.csv/out.csv", "Cannot write"),
    ],
)
def test_refused_paths(tmp_path, name, message):
    source = save_texts(tmp_path, ["a"])
    (tmp_path / "corpus.csv").write_text("text,label\na,b\n")
    (tmp_path / "corpus.xlsx").write_text("not a workbook")
    (tmp_path / "checked.csv").write_text("text,prediction,confidence,right\na,b,1,yes\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(TokgraphError, match=message):
        write(source, tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_output_with_other_ranks_is_replaced(tmp_path):
    source = save_texts(tmp_path, ["a"])
    path = write(source, tmp_path / "out.csv")
    write(source, path, {**ADDED, "prediction_2": int, "confidence_2": float}, (1, 0.6, 2, 0.4))
    write(source, path)


def correct(path):
    """Change the last cell but one of the first row, as a person would."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active["B2"] = 7
        book.save(path)
    elif path.suffix == ".parquet":
        pq.write_table(pq.read_table(path).set_column(1, "prediction", [[7]]), path)
    else:
        path.write_bytes(path.read_bytes().replace(b"-3", b"7"))
    return path.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_corrected_predictions_are_never_replaced(tmp_path, suffix):
    source = save_texts(tmp_path, ["a private text"])
    corrected = correct(path := write(source, tmp_path / f"out{suffix}"))
    with pytest.raises(TokgraphError, match="other than an unchanged earlier output"):
        write(source, path)
    assert path.read_bytes() == corrected
    assert sorted(tmp_path.iterdir()) == [source, path]
    receipts = Path(os.environ["TOKGRAPH_STATE"]).glob("*/*")
    assert {len(file.read_bytes()) for file in receipts} == {32}  # hashes, and no text


def test_a_correction_saved_during_the_run_is_kept(tmp_path):
    path = write(source := save_texts(tmp_path, ["a"]), tmp_path / "out.csv")
    refused = pytest.raises(TokgraphError, match="already holds")
    with refused, open_table(source) as table, open_writer(path, table, ADDED):
        corrected = correct(path)
    assert path.read_bytes() == corrected


def test_output_is_written_without_a_usable_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_STATE", str(source := save_texts(tmp_path, ["a"])))
    assert read_back(write(source, tmp_path / "out.csv")) == ["a"]


def test_predictions_read_back_as_the_original_texts_and_labels(tmp_path):
    source = save_texts(tmp_path, ["=1+1", "@you", "'tis"], label="+ve")
    assert pairs(write(source, tmp_path / "out.csv")) == pairs(source)


def write_sheet(source, path, ends, **options):
    with open_table(source, labelled=None, **options) as table:
        sheet = Sheet(table, {DRAWN: str})
        with open_writer(path, sheet.table, sheet.added) as writer:
            writer.write([sheet.cells(r, *end) for r, end in zip(table.rows, ends, strict=True)])
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_sheet_keeps_the_inputs_columns_and_is_read_by_its_own(tmp_path, suffix):
    source = save_texts(tmp_path, ["b"], title="a", Team="old", answer="reject", label="gone")
    options = {"text_column": ["title", "text"]}
    path = write_sheet(source, tmp_path / f"sheet{suffix}", [(AT_RANDOM, "new")], **options)
    with open_table(path, remembered=["title", "text"]) as table:
        assert table.columns[:4] == ["input_text", "title", "Team", "answer"]
        assert [(*row.cells[:4], row.text) for row in table.rows] == [
            ("b", "a", "old", "reject", "a b")
        ]
    assert pairs(path, label_column="Team", **options) == [("a b", "new")]


def test_a_sheet_keeps_parquets_types(tmp_path):
    pq.write_table(pa.table({"text": ["a"], "id": [7]}), source := tmp_path / "in.parquet")
    path = write_sheet(source, tmp_path / "sheet.parquet", [(AT_RANDOM, None)])
    assert pq.read_table(path).to_pylist() == [
        {"id": 7, "source_row": 1, "text": "a", "drawn": AT_RANDOM, "label": None}
    ]


def test_a_note_in_a_kept_column_is_never_replaced(tmp_path):
    source, ends = save_texts(tmp_path, ["a"], note="todo"), [(AT_RANDOM, None)]
    path = write_sheet(source, write_sheet(source, tmp_path / "sheet.csv", ends), ends)
    path.write_bytes(changed := path.read_bytes().replace(b"todo", b"ask Sales"))
    with pytest.raises(TokgraphError, match="already holds"):
        write_sheet(source, path, ends)
    assert path.read_bytes() == changed


def test_a_column_that_someone_added_to_a_sheet_can_be_its_label(save):
    assert pairs(save("source_row,text,label,mine\n2,a,x,y\n"), label_column="mine") == [("a", "y")]


@pytest.mark.parametrize("header", ["label,Team,source_row,text", "label,text,source_row,Team"])
def test_a_sheets_columns_can_be_moved(save, header):
    cells = {"label": "new", "Team": "old", "source_row": "2", "text": "a"}
    path = save(f"{header}\n{','.join(map(cells.get, header.split(',')))}\n")
    assert pairs(path, label_column="Team") == [("a", "new")]


def test_a_later_files_label_overrules_an_earlier_one(save):
    first = save("text,label\na,x\nb,x\nc,x\na,x\nd,x\nd,y\n", "first.csv")
    later = save("source_row,text,label\n2, a ,y\n3,b,X\n4,c,\n9,e,y\n", "later.csv")
    corpus = read_corpus(first, later)
    rows = zip(corpus.texts, corpus.labels, corpus.at_random, strict=True)
    assert [(text.strip(), *rest) for text, *rest in rows if rest[0]] == [
        ("c", "x", None),
        ("d", "x", None),
        ("d", "y", None),
        ("a", "y", None),  # still part of the first file's sample
        ("b", "x", None),
        ("e", "y", False),
    ]
    assert f"{later}: 1 row (row 2) overruled the label in an earlier file." in corpus.notes
    assert set(read_corpus(later, first).labels[:-6]) == {None, "y"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_sheet_tells_which_rows_were_drawn_at_random(tmp_path, suffix):
    source, path = save_texts(tmp_path, ["=a", "b"]), tmp_path / f"sheet{suffix}"
    for _ in range(2):  # an untouched sheet is replaced
        write_sheet(source, path, [(AT_RANDOM, None), (AS_UNCERTAIN, None)])
    corpus = read_corpus(path, text_column="6", no_header=True)  # meant for the files beside it
    assert (corpus.texts, corpus.at_random) == (["=a", "b"], [True, False])


@pytest.mark.parametrize(
    ("content", "is_replaced"),
    [
        ("source_row,text,label\n2,a,\n", True),
        ("source_row,text,drawn,label\n2,a,at random,\n", True),
        ("source_row,text,label\n2,a,x\n", False),
        ("source_row,text,drawn,label\n2,a,at random,x\n", False),
        ("source_row,text,drawn,label\n2,a,at random,,x\n", False),
        ("source_row,text,label,note\n2,a,,\n", False),
    ],
)
def test_only_untouched_sheets_are_replaced(tmp_path, content, is_replaced):
    (path := tmp_path / "sheet.csv").write_text(content)
    with suppress(TokgraphError):
        write(save_texts(tmp_path, ["a"]), path, SHEET, [None])
    assert (path.read_text() != content) == is_replaced


def test_only_rows_of_sheets_say_how_they_were_drawn(save):
    sheet = save("source_row,text,label\n2,a,x\n", "sheet.csv")
    corpus = read_corpus(sheet, save("Body,drawn,label\nb,as uncertain,y\n"))
    assert (corpus.at_random, corpus.text_columns) == ([False, None], ["Body"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_failed_run_leaves_the_old_output(tmp_path, suffix):
    path = write(save_texts(tmp_path, ["old"]), tmp_path / f"out{suffix}")
    with pytest.raises(TokgraphError, match="row 2"):
        write(save_texts(tmp_path, ["new", ["not a text"]]), path)
    assert read_back(path) == ["old"]
    assert len(list(tmp_path.iterdir())) == 2


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text("'=+-@ \t\r1.a"))
def test_guard_is_reversible(text):
    assert unguard(guard(text)) == text
    assert not guard(text).startswith(("=", "@", "\t", "\r"))


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.lists(st.text(" a,;\t\"'=\r\né"), min_size=1), st.sampled_from(SUFFIXES))
def test_any_texts_read_back(tmp_path_factory, texts, suffix):
    folder = tmp_path_factory.mktemp("any")
    assert read_back(write(save_texts(folder, texts), folder / f"out{suffix}")) == texts
