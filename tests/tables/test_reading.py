"""Text files as people and programs save them."""

import csv
import json
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import delimited, every_text, pairs

from tokgraph.base.errors import TokgraphError
from tokgraph.tables.corpus import read_corpus, read_texts
from tokgraph.tables.reader import open_table

ROWS = [("Très bon, merci", "pos"), ('He said "no"', "neg"), ("It’s £5; too much", "neg")]


def table(header=("text", "label"), **dialect):
    return delimited([header, *ROWS], **dialect)


SAME_TABLE = {
    "lf": table(lineterminator="\n"),
    "crlf": table(),
    "cr": table(lineterminator="\r"),
    "doubled cr": table(lineterminator="\r\r\n"),
    "semicolon": table(delimiter=";"),
    "tab": table(delimiter="\t"),
    "tab, all quoted": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "separator hint": "sep=;\n" + table(delimiter=";"),
    "empty rows": "\n" + table(lineterminator="\n,\n\n"),
    "title": "Reviews\n\n" + table(),
    "padded title": "Survey;\n;\n" + table(delimiter=";"),
    "title as wide as the table": "Exported,2024\n" + table(),
    "untidy names": table(("Text", " LABEL ")),
    "other names": table(("sentence", "category")),
    "pandas' names": table((0, 1)),
    "repeated header": table().replace("\r\n", "\r\ntext,label\r\n", 1),
    "spaces after commas": "text, label\n"
    + table().replace(",pos", ", pos").replace(",neg", ", neg")[12:],
    **{
        encoding: table().encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_reads_the_same(save, form):
    assert pairs(save(SAME_TABLE[form])) == ROWS


SENTENCES = {
    "cp1250": [
        "Paczka przyszła uszkodzona",
        "Proszę o fakturę za zamówienie",
        "Dziękuję, już działa",
    ],
    "cp1251": ["Посылка пришла вовремя", "Верните мне деньги, пожалуйста", "Где мой заказ?"],
    "cp1252": ["Déçu, livré après Noël", "Très bien emballé", "La qualité est médiocre"],
    "cp1254": ["Kargo çok geç ulaştı", "Ürün kırık çıktı, değişim istiyorum", "Teşekkür ederim"],
    "shift_jis": ["荷物がまだ届きません", "返金をお願いします", "とても使いやすいです"],
    "gbk": ["我的包裹还没有到", "请给我退款，谢谢", "这个产品质量很好"],
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_other_encodings_are_read_and_named(save, encoding):
    rows = [(text, label) for text in SENTENCES[encoding] for label in "ab"]
    path = save(delimited([("text", "label"), *rows]).encode(encoding))
    assert pairs(path) == pairs(path, encoding=encoding) == rows
    with open_table(path) as opened:  # before any row is read
        assert "read as" in opened.notes[0]
    with pytest.raises(TokgraphError, match='no column "x".*read as .*--encoding'):
        read_corpus(path, label_column="x")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_first_accent_comes_late(save, encoding):
    texts = ["all of this is plain " * 40] * 600 + SENTENCES["cp1252"]
    assert read_texts(save("\n".join(["text", *texts]).encode(encoding))) == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_characters_that_straddle_a_block(save, encoding, shift):
    texts = ["x" * shift + "😀" * 10_000] * 8
    assert read_texts(save("\n".join(["text", *texts]).encode(encoding))) == texts


def test_encoding_that_changes_midway_is_refused(save):
    content = ("text\né\n" + ("x" * 999 + "\n") * 600).encode() + b"caf\xe9\n"
    with pytest.raises(TokgraphError, match="line 603.*--encoding"):
        read_texts(save(content))


@pytest.mark.parametrize("encoding", ["utf-8", "klingon", "zip"])
def test_a_wrong_encoding_is_refused(save, encoding):
    with pytest.raises(TokgraphError, match="--encoding"):
        read_texts(save("text\nПривет\n".encode("cp1251")), encoding=encoding)


def test_a_binary_file_is_refused_in_any_encoding(save):
    with pytest.raises(TokgraphError, match="is binary"):
        read_texts(save(random.Random(0).randbytes(5_000)), encoding="latin-1")


def test_half_an_emoji_names_the_encoding_taken_or_the_line(save):
    path = save("text,label\ncafé “fine”,a\n".encode() + b"cut \xf0\x9f,b\n")
    assert "read as" in read_corpus(path).notes[0]
    with pytest.raises(TokgraphError, match="line 3: not valid utf-8"):
        read_corpus(path, encoding="utf-8")


def test_values_are_kept_as_written(save):
    rows = [(value, value) for value in ("NA", "null", "None", "007", "1.0", "1", "yes", "'=1")]
    assert pairs(save(delimited([("text", "label"), *rows]))) == rows


def test_tsv_with_stray_quotes(save):
    texts = ['"opens', "plain", 'closes"', '"whole"', '"a" and "b"', "it's", '5" disk', '"', '"x']
    content = "".join(f"{text}\tl\n" for text in texts)
    assert read_texts(save("text\tlabel\n" + content, "a.tsv")) == texts
    content = "".join(f"l\t{text}\n" for text in texts)
    assert read_texts(save("label\ttext\n" + content, "b.tsv")) == texts
    assert read_texts(save("\n".join(["text", *texts]), "c.tsv")) == texts


def test_tsv_with_real_quoting(save):
    rows = [("two\nlines", "a"), ("a\ttab", "b"), ('"whole"', "a"), ("bare\rreturn", "b")]
    assert pairs(save(delimited([("text", "label"), *rows], delimiter="\t"), "a.tsv")) == rows
    from_excel = 'text\tlabel\n"a, b"\tx\nc\ty\n"d, e"\tx\n'.encode("utf-16")
    assert read_texts(save(from_excel, "excel.txt")) == ["a, b", "c", "d, e"]


def test_quoted_line_breaks_in_a_large_file(save):
    rows = [(f"{number}\n{'word ' * 100}\r\nend", "a") for number in range(6_000)]
    assert pairs(save(delimited([("text", "label"), *rows]))) == rows


def test_unquoted_carriage_return(save):
    assert pairs(save('text,label\na\rb,x\nc\rd,"y"\n')) == [("a\rb", "x"), ("c\rd", "y")]


def test_csv_text_that_opens_with_a_quotation(save):
    assert read_texts(save('text,label\n"Great" he said,x\n')) == ['"Great" he said']


def test_one_column_keeps_delimiters_and_empty_rows(save):
    content = 'text\nhello, you\na; b, c\n\n"quoted, too"\n"Hi", I said\n""\n\n\n'
    expected = ["hello, you", "a; b, c", "", "quoted, too", '"Hi", I said', ""]
    assert every_text(save(content)) == expected


def test_rows_without_text_or_label_are_counted(save):
    path = save("Title\ntext,label\na,x\n,y\n,\nb, \nc\n")
    corpus = read_corpus(path)
    assert (corpus.labels, corpus.rows) == (["x", None, None], [3, 6, 7])
    assert any("1 row (row 4)" in note and "no text" in note for note in corpus.notes)
    assert any("2 rows" in note and "no label" in note for note in corpus.notes)
    assert every_text(path) == ["a", "", "b", "c"]


def test_cells_in_unnamed_columns_are_kept_and_noted(save):
    with open_table(save("v1,v2,,\nham,a,,\nspam,b,c,\n"), text_column="v2") as opened:
        assert opened.columns == ["v1", "v2", "column_3", "column_4"]
        assert [row.cells for row in opened.rows][1] == ["spam", "b", "c", ""]
    assert "row 3" in opened.notes[0]


def test_unquoted_commas_in_a_last_text_column(save):
    assert pairs(save("label,text\nx,a, b, c\ny,d\n")) == [("a, b, c", "x"), ("d", "y")]


def test_data_is_not_taken_for_the_header(save):
    path = save("sentence,kind\nhello,call\nquestion,topic\nhi,text\n")
    assert read_texts(path) == ["hello", "question", "hi"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,Review,Stars\n1,a,5\n", 'no column "label".*id.*Review.*Stars.*--label-column'),
        ("tweet,message,label\na,b,c\n", "several columns.*--text-column"),
        ("text,text,label\na,b,c\n", "several columns.*text.*text_2.*label"),
        (",v1,v2\n0,a,b\n1,c,d\n", "column_1.*v1.*v2"),
        ("text\na\n", "only one column"),
        ("id,label\nT-1,a\nT-2,b\n", 'no column "text"'),
        ("Anfrage,a,b\nx y,0,1\nz,1,0\nw,1,0\n", "1 --label-column 2 --label-column 3"),
        ("text,label\na,x\nb, c,y\n", "row 3: found 3 cells"),
        ('text,label\na,x\n"b,y\nc,z\n', "row 3: a quote"),
        ("\n\n", "is empty"),
        ("text,label\n" + "x" * 100_001 + ",a\n", "row 2.*limit is 100,000"),
        (random.Random(0).randbytes(5_000), "binary"),
        (bytes(5_000), "binary"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_mistakes_give_one_line(save, content, message):
    with pytest.raises(TokgraphError, match=f"data.csv.*{message}") as caught:
        read_corpus(save(content))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("start", ["", '"\n'])
def test_huge_field(save, start):
    filler = "x" * 9_999 + ("\n" if start else "x")
    with pytest.raises(TokgraphError, match="10,000,000 characters"):
        read_corpus(save("text,label\n" + start + filler * 1_100))


def test_named_columns(save):
    path = save("a, B \nx,y\n")
    assert pairs(path, text_column="b", label_column="a") == [("y", "x")]
    with pytest.raises(TokgraphError, match="both text and label"):
        read_corpus(path, text_column="a", label_column="a")


def test_plain_text(save):
    lines = ["Question, how do I pay", "", '"quoted"', "a\u2028b\rc"]
    assert every_text(save("\r\n".join(lines) + "\r\n", "a.txt")) == lines


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("hello, you\n\nbye\n", ["hello, you", "", "bye"]),
        ("text me, please\n", ["text me, please"]),
        ("{hello}\n", ["{hello}"]),
        ('id,text\n1,"a, b"\n', ["a, b"]),
        ("text\na, b\n", ["a, b"]),
        ('{"text": "é"}\n', ["é"]),
        ("", []),
    ],
)
def test_standard_input(pipe, content, texts):
    assert every_text(pipe(content)) == texts


def test_json_lines(save):
    lines = ['{"text": "a"}'] * 1_500 + ["", '{"text": "cut \\ud83d", "label": 3}']
    corpus = read_corpus(save("\n".join(lines), "a.jsonl"))
    assert (corpus.texts[-1], corpus.labels[-2:], corpus.rows[-1]) == (
        "cut \ufffd",
        [None, 3],
        1502,
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": ', "line 2: not valid JSON"),
        ('[{"text": "a"}]', "row 2: not a JSON object"),
        (json.dumps({"text": "a", "label": [[0, 1, "x"]]}), "row 2: expected a label"),
    ],
)
def test_bad_json_lines(save, line, message):
    with pytest.raises(TokgraphError, match=message):
        read_corpus(save('{"text": "a", "label": "x"}\n' + line, "a.jsonl"))


def test_memory_stays_flat(save):
    path = save("id,text\n" + f"1,{'word ' * 200}\n" * 20_000)
    tracemalloc.start()
    with open_table(path) as opened:
        assert sum(1 for _ in opened.rows) == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    texts=st.lists(st.text(" ab,;\t\"'\r\né😀").filter(str.strip), min_size=1),
    delimiter=st.sampled_from(",;"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_csv_reads_back(tmp_path_factory, texts, delimiter, encoding):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    rows = [(text, "x") for text in texts]
    path.write_bytes(delimited([("text", "label"), *rows], delimiter=delimiter).encode(encoding))
    assert pairs(path) == rows


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    content=st.binary() | st.text('textlabel,;\t"\n\r{}: ').map(str.encode),
    suffix=st.sampled_from([".csv", ".tsv", ".txt", ".jsonl"]),
)
def test_any_bytes_are_read_or_refused(tmp_path_factory, content, suffix):
    path = tmp_path_factory.getbasetemp() / f"bytes{suffix}"
    path.write_bytes(content)
    for labelled in (False, True):
        try:
            with open_table(path, labelled=labelled) as opened:
                assert all(len(row.cells) == len(opened.columns) for row in opened.rows)
            said = opened.notes
        except TokgraphError as error:
            said = [str(error)]
        assert all(line.isprintable() for line in said)
        assert content.startswith((b"PK", b"\xd0\xcf")) or "cannot be read" not in str(said)
