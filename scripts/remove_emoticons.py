"""Write data/raw/twitter_plain.csv: the Twitter corpus without the emoticons that label it."""

import csv
import re
from pathlib import Path

EMOTICON = re.compile(r"[:;=]\s?-?[()DPp]+(?![A-Za-z])|[:;=]-?[()]+|\(-?:")

if __name__ == "__main__":
    with Path("data/raw/twitter.csv").open(newline="", encoding="utf-8") as source:
        rows = [(EMOTICON.sub(" ", text), label) for text, label in csv.reader(source)]
    with Path("data/raw/twitter_plain.csv").open("w", newline="", encoding="utf-8") as target:
        csv.writer(target).writerows(rows)
