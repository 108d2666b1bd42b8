"""What the tests of tables share."""

import csv
import io
import os
import subprocess
import sys

from tokgraph.tables.corpus import read_corpus
from tokgraph.tables.reader import open_table


def delimited(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def pairs(source, **options):
    corpus = read_corpus(source, **options)
    return list(zip(corpus.texts, corpus.labels, strict=True))


def every_text(source, **options):
    with open_table(source, **options) as opened:
        return [row.text for row in opened.rows]


def read_in_process(source, first="", **variables):
    """The error that a new process gives, after running the code in `first`."""
    code = f"{first}\nimport sys, tokgraph.tables.corpus as c\nc.read_corpus(sys.argv[1])"
    command, env = [sys.executable, "-c", code, source], os.environ | variables
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    return done.stderr.splitlines()[-1]
