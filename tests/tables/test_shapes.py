"""Tables without a header, tools' exports, archives, and several labels in a row."""

import gzip
import json
import re
import shlex
import sys
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import delimited, every_text, pairs, read_in_process

from tokgraph.base.errors import TokgraphError
from tokgraph.tables import formats
from tokgraph.tables.corpus import read_corpus
from tokgraph.tables.labels import check_classes
from tokgraph.tables.reader import open_table

HEADER = ("text", "label")
ROWS = [
    ("My parcel is late, again", "question"),
    ("You charged me twice", "billing"),
    ("Is the shop open on Sunday", "question"),
    ("Refund", "billing"),
    ("Where do I sign", "question"),
    ("The invoice has the wrong name", "billing"),
]
TEXTS = [text for text, _ in ROWS]


def json_lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def annotation(*choices, cancelled=False):
    result = [{"type": "choices", "value": {"choices": list(choices)}}]
    return {"was_cancelled": cancelled, "result": result}


def studio(text, team):
    return {"text": text, "id": 1, "team": team, "annotator": 1, "annotation_id": 9, "lead_time": 2}


def flags(label):
    return {name: int(name == label) for name in ("question", "billing")}


def save_xlsx(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def save_xls(path, rows):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for number, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    book.save(path)


def save_ods(path, rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = ["".join(cell.format(escape(one)) for one in row) for row in rows]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="Data">{body}</table:table>'
        file.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")


def save_zip(path, rows):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("export/data.csv", delimited(rows))
        file.writestr("__MACOSX/export/._data.csv", "")
        file.writestr("README.txt", "About this file")


def save_folders(path, rows):
    for number, (text, label) in enumerate(rows[1:]):
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{number:03}.txt").write_bytes(f"{text}\n".encode())


def save_parquet(path, rows):
    pq.write_table(pa.table(list(zip(*rows[1:], strict=True)), names=rows[0]), path)


BINARY = {
    "a.xlsx": save_xlsx,
    "a.xls": save_xls,
    "a.ods": save_ods,
    "a.zip": save_zip,
    "a.csv.gz": lambda path, rows: path.write_bytes(gzip.compress(delimited(rows).encode())),
    "a.parquet": save_parquet,
    "folders": save_folders,
}
TEXT = {
    "plain.csv": lambda rows: delimited([HEADER, *rows]),
    "hint.csv": lambda rows: "sep=;\n" + delimited(rows, delimiter=";"),
    "tabs.xls": lambda rows: delimited([HEADER, *rows], delimiter="\t", quoting=1),
    "label_first.txt": lambda rows: "".join(f"{label}\t{text}\n" for text, label in rows),
    "quoted.tsv": lambda rows: delimited(rows, delimiter="\t", quoting=1),
    "text_first.csv": lambda rows: delimited(rows, delimiter=";"),
    "other_names.csv": lambda rows: delimited([("Anfrage", "Team"), *rows]),
    "padded.csv": lambda rows: delimited([HEADER, *((t, f" {label}  ") for t, label in rows)]),
    "array.json": lambda rows: json.dumps([{"text": t, "label": c} for t, c in rows], indent=2),
    "minified.json": lambda rows: json.dumps([{"text": t, "label": c} for t, c in rows]),
    "lines.json": lambda rows: json_lines({"text": t, "label": c} for t, c in rows),
    "studio.json": lambda rows: json.dumps(
        [{"data": {"text": t}, "annotations": [annotation(c)]} for t, c in rows]
    ),
    "studio_min.json": lambda rows: json.dumps([studio(*row) for row in rows]),
    "studio.csv": lambda rows: delimited([studio(0, 0), *(studio(*r).values() for r in rows)]),
    "doccano.jsonl": lambda rows: json_lines({"id": 1, "text": t, "label": [c]} for t, c in rows),
    "prodigy.jsonl": lambda rows: json_lines(
        {"text": t, "accept": [c], "answer": "accept"} for t, c in rows
    ),
    "spacy.jsonl": lambda rows: json_lines({"text": t, "cats": flags(c)} for t, c in rows),
    "fasttext.train": lambda rows: "".join(f"__label__{label} {text}\n" for text, label in rows),
    "one_hot.csv": lambda rows: delimited(
        [("text", *flags(0)), *((t, *flags(c).values()) for t, c in rows)]
    ),
}


def save_as(folder, name, rows):
    if name in BINARY:
        BINARY[name](folder / name, [HEADER, *rows])
    else:
        (folder / name).write_bytes(TEXT[name](rows).encode())
    return folder / name


@pytest.mark.parametrize("name", [*TEXT, *BINARY])
def test_every_shape_gives_the_same_rows_with_and_without_labels(tmp_path, name):
    path = save_as(tmp_path, name, ROWS)
    assert sorted(pairs(path)) == sorted(ROWS)
    assert sorted(every_text(path)) == sorted(TEXTS)


WORDS = st.text("abZé字😀,;'\"#|<&1", min_size=1, max_size=6)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.lists(st.lists(WORDS, min_size=1, max_size=5), min_size=6, max_size=12))
def test_any_texts_read_back_from_every_shape(tmp_path_factory, sentences):
    rows = [(f"no{n} {' '.join(words)}", ROWS[n % 2][1]) for n, words in enumerate(sentences)]
    folder = tmp_path_factory.mktemp("shapes")
    for name in [*TEXT, *BINARY]:
        assert sorted(pairs(save_as(folder, name, rows))) == sorted(rows), name


def follow_advice(path):
    """Read with the options that the error proposes."""
    with pytest.raises(TokgraphError) as caught:
        read_corpus(path)
    words = shlex.split(re.search(r"as in (.*?)( \(So far|$)", str(caught.value))[1])
    options = {"no_header": "--no-header" in words}
    for role in ("text", "label"):
        if f"--{role}-column" in words:
            options[f"{role}_column"] = words[words.index(f"--{role}-column") + 1]
    return pairs(path, **options), str(caught.value)


def test_advice_for_six_columns_without_a_header_loses_no_row(save):
    rows = [(text, "04"[n % 2]) for n, text in enumerate(TEXTS)]
    wide = [(c, 140 + n, "Mon", "NO_QUERY", f"user{n}", t) for n, (t, c) in enumerate(rows)]
    found, said = follow_advice(save(delimited(wide, quoting=1)))
    assert found == rows
    assert "--no-header --text-column 6 --label-column 1" in said


def test_a_wide_export_shows_its_likely_columns_first(save):
    header = ["Summary", "Description", *(f"Custom field ({n})" for n in range(40)), "Team"]
    path = save(delimited([header, *([text, *[""] * 41, label] for text, label in ROWS)]))
    found, said = follow_advice(path)
    assert found == ROWS
    assert "columns are: Team" in said


@pytest.mark.parametrize("save_book", [save_xlsx, save_xls])
def test_workbook_without_a_header_keeps_integer_labels(tmp_path, save_book):
    rows = [(text, 3 + 7 * (n % 2)) for n, text in enumerate(TEXTS)]
    save_book(tmp_path / "a.xls", rows)
    assert repr(pairs(tmp_path / "a.xls")) == repr(rows)


@pytest.mark.parametrize("texts", [TEXTS, TEXTS[3:], ["Hi, there", "Well, no", "Yes, do"]])
def test_one_column_without_a_header_loses_no_row(save, texts):
    path = save("\n".join(texts))
    assert every_text(path) == texts


def test_a_first_row_that_comes_again_is_data(save):
    rows = [("very good", "pos"), ("too bad", "neg")] * 3
    assert pairs(save(delimited(rows))) == rows


def test_a_lone_column_has_a_header_once_it_is_named(save):
    assert every_text(save("Anfrage\nerste, bitte\n"), text_column="Anfrage") == ["erste, bitte"]


def test_no_header_overrules_the_guess(save):
    path = save("text,label\nb,y\n")
    assert pairs(path, no_header=True, text_column="1", label_column="2") == [HEADER, ("b", "y")]


def test_a_title_and_a_body_are_joined(save):
    path = save("Title,Body,label\nLate,It never came,a\nLate,,a\n,Broken,b\n,,b\n")
    corpus = read_corpus(path, text_column=["title", "body"])
    assert corpus.texts == ["Late It never came", "Late", "Broken"]
    assert corpus.text_columns == ["Title", "Body"]


def test_remembered_columns_win_over_guessing_but_not_over_the_option(save, pipe):
    path = save("text,Anfrage\na,b\n")
    assert every_text(path, remembered=["anfrage"]) == ["b"]
    assert every_text(path, remembered=["anfrage"], text_column="text") == ["a"]
    assert every_text(pipe("id,Anfrage\n1,b\n"), remembered=["Anfrage"]) == ["b"]
    with open_table(path, remembered=["Anfrage", "Titel"]) as table:
        assert table.text_columns == ["text"]
        assert 'column "text", but the model learned from Anfrage, Titel' in table.notes[0]


def test_answers_that_were_turned_down_are_no_labels(save):
    answers = [{"text": "a", "label": "x", "answer": one} for one in ("accept", "reject", "ignore")]
    assert read_corpus(save(json_lines(answers), "a.jsonl")).labels == ["x", None, None]


def test_label_studio_tasks_with_no_annotation_or_several(save):
    x, y = annotation("x"), annotation("y")
    tasks = [[], [annotation("x", cancelled=True)], [x, y, y], [x, y], [annotation("y", "x")]]
    content = json.dumps([{"data": {"text": "a"}, "annotations": task} for task in tasks])
    assert read_corpus(save(content, "a.json")).labels == [None, None, "y", None, ("x", "y")]


@pytest.mark.parametrize(
    "cell", ["3;4", "4; 3", "3#4", "3,4", "['3', '4']", "[3 4]", '{"choices": ["3", "4"]}']
)
def test_several_labels_in_a_cell_are_never_a_class(save, cell):
    path = save(delimited([HEADER, ("a", "3"), ("b", "4"), ("c", cell)]))
    corpus = read_corpus(path)
    assert corpus.labels == ["3", "4", ("3", "4")]
    assert read_corpus(path, label_separator="none").labels == ["3", "4", cell]


def test_ordinary_labels_are_not_split(save):
    labels = ["A/B, C", "C#", "C", "A", "B", "[deleted]", "{x}", "Food, drink", "1,5"]
    path = save(delimited([HEADER, *(("a", label) for label in labels)]))
    assert read_corpus(path).labels == labels
    assert read_corpus(path, label_separator="/").labels[0] == ("A", "B, C")


def test_named_columns_of_zeros_and_ones(save):
    path = save("text,a,b,urgent\nx,1,1,0\ny,,TRUE,1\nz,0,0,2\n")
    assert read_corpus(path, label_column=["a", "b"]).labels == [("a", "b"), "b", ()]
    with pytest.raises(TokgraphError, match='row 4: "2" is not 0 or 1'):
        read_corpus(path, label_column=["a", "urgent"])


def test_error_codes_in_a_saved_csv_are_no_text_and_no_label(save):
    assert pairs(save("text,label\n#N/A,x\na,#N/A\n#1,#2\n")) == [("a", None), ("#1", "#2")]


NESTED = {"intents": [{"tag": "hello", "patterns": ["hi there", "good day"]}]}


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("nlu.yml", "nlu:\n- intent: hello\n  examples: |\n    - hi\n", "YAML"),
        ("nlu.txt", 'version: "3.1"\nnlu:\n- intent: hello\n', "YAML"),
        ("a.json", json.dumps(NESTED), "nested JSON"),
        ("a.txt", json.dumps(NESTED, indent=2), "nested JSON"),
        ("a.json", json.dumps(NESTED["intents"]), "nested JSON"),
        ("a.xls", "<html><table><tr><td>text</td></tr></table></html>", "HTML"),
        ("a.csv.gz", "text\n", "cannot be read"),
    ],
)
def test_what_is_no_table_is_named(save, name, content, kind, labelled):
    with pytest.raises(TokgraphError, match=kind):
        every_text(save(content, name), labelled=labelled)


def test_a_zip_of_two_tables_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr("train.csv", "text\na\n")
        file.writestr("test.csv", "text\nb\n")
    with pytest.raises(TokgraphError, match="holds 2 files. Unpack it"):
        every_text(tmp_path / "a.zip")


def test_a_json_array_has_a_limit(save, monkeypatch):
    monkeypatch.setattr(formats, "MAX_JSON_CHARS", 100)
    with pytest.raises(TokgraphError, match="limit of 100 characters.*one object per line"):
        read_corpus(save(TEXT["array.json"](ROWS), "a.json"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx", "a.ods"])
def test_bombs_are_refused_under_a_cap_on_memory_and_time(tmp_path, name):
    path, block = tmp_path / name, b"a,b\n" * 250_000
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(block) * 3_000)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("content.xml", block * 50)
    caps = "import resource as r; r.setrlimit(r.RLIMIT_DATA, (1 << 27,) * 2)"
    said = read_in_process(path, f"{caps}; r.setrlimit(r.RLIMIT_CPU, (10, 10))")
    assert re.search(r"unpacks to more than \d+ MB", said)


def test_repeats_in_ods_count_as_unpacked_unless_they_are_its_empty_end(tmp_path):
    save_ods(tmp_path / "a.ods", [HEADER, *ROWS])
    cell = '<table:table-cell table:number-columns-repeated="90"{}/>'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    for name, value in (
        ("empty.ods", ""),
        ("full.ods", ' office:value-type="float" office:value="1"'),
    ):
        end = f"{row.format(value)}</table:table>".encode()
        with (
            zipfile.ZipFile(tmp_path / "a.ods") as old,
            zipfile.ZipFile(tmp_path / name, "w") as new,
        ):
            for part in old.namelist():
                new.writestr(part, old.read(part).replace(b"</table:table>", end))
    assert pairs(tmp_path / "empty.ods") == ROWS
    with pytest.raises(TokgraphError, match="unpacks to more than"):
        pairs(tmp_path / "full.ods")


def test_messages_carry_no_control_characters(save):
    content = "\x1b[2Jhead,Te\x07am\n" + delimited((t, f"\x9b{c}") for t, c in ROWS * 20)
    path = save(content + "x,\x1b]0;\n", "a\x1b.csv" if sys.platform != "win32" else "a.csv")
    corpus = read_corpus(path, encoding="utf-8")
    with pytest.raises(TokgraphError) as caught:
        read_corpus(path, encoding="utf-8", label_column="\x1b")
    said = [*corpus.notes, *check_classes(corpus.texts, corpus.labels, "a"), str(caught.value)]
    assert len(said) > 3
    assert all(line.isprintable() for line in said)
