"""The time and memory that reading a labelled table takes, in each format."""

import csv
import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

NAMES = ["a.csv", "a.tsv", "a.csv.gz", "a.jsonl", "a.json", "a.parquet", "a.xlsx"]
HEADER = ["id", "text", "label"]
# A process of its own. Its peak is read from /proc, since getrusage would give its parent's.
READ = """
import pathlib, re, sys, time
from tokgraph.tables.reader import open_table
start = time.process_time()
with open_table(sys.argv[1], labelled=True) as table:
    rows = sum(1 for _ in table.rows)
seconds, status = time.process_time() - start, pathlib.Path("/proc/self/status")
peak = int(re.findall(r"VmHWM:\\s*(\\d+)", status.read_text())[0]) if status.exists() else "nan"
print(f"{rows:,} | {seconds:.1f} | {float(peak) / 1e3:.0f}")
"""


def run(n_rows: int) -> None:
    """Print a Markdown table. Peak memory is measured on Linux only."""
    print("| File | Rows | CPU seconds | Peak MB |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for name in NAMES:
            write(path := Path(folder) / name, n_rows)
            figures = subprocess.check_output([sys.executable, "-c", READ, path], text=True)
            print(f"| {name[1:]} | {figures.strip()} |", flush=True)


def _rows(n_rows: int) -> Iterator[tuple[int, str, str]]:
    for n in range(n_rows):
        comma = "," if n % 4 == 0 else ""
        yield (
            n,
            f"Order {n * 7919 % 100_003} came late{comma} and the café was shut",
            f"team{n % 9}",
        )


def write(path: Path, n_rows: int) -> None:
    """Write made-up rows in the format of the path's suffix."""
    objects = (dict(zip(HEADER, row, strict=True)) for row in _rows(n_rows))
    if path.suffix == ".gz":
        write(path.with_suffix(""), n_rows)
        with path.with_suffix("").open("rb") as plain, gzip.open(path, "wb") as packed:
            shutil.copyfileobj(plain, packed)
    elif path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(list(objects)), path)
    elif path.suffix == ".xlsx":
        from openpyxl import Workbook

        sheet = (book := Workbook(write_only=True)).create_sheet()
        sheet.append(HEADER)
        for row in _rows(n_rows):
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(list(objects)), "utf-8")
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            if path.suffix == ".jsonl":
                file.writelines(json.dumps(item) + "\n" for item in objects)
            else:
                writer = csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t")
                writer.writerow(HEADER)
                writer.writerows(_rows(n_rows))
