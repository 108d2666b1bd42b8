"""What a table may hold. Each limit is far above real use, and stops a wrong file quickly."""

from tokgraph.base.errors import TokgraphError

MAX_TEXT_CHARS = 100_000
MAX_ROW_CHARS = 10_000_000  # all the fields of one row in a text file, and so of any one field
MAX_JSON_CHARS = 200_000_000  # a JSON array, unlike JSON Lines, is parsed in one piece
MAX_COLUMNS = 16_384
MAX_CLASSES = 1_000
MAX_SUGGESTIONS = 2_000  # choosing costs the square of this
MAX_ERRORS = 20_000  # wrong rows in a sheet: they are sorted in memory, and `train` takes no more
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_PACKING_RATIO = 100  # real tables pack about 10 to 1
SMALL_UNPACKED_BYTES = 20_000_000  # up to here, any ratio will do
MAX_TITLE_ROWS = 50
SAMPLE_ROWS = 1_000  # guesses look no further

# Excel's own limits.
MAX_XLSX_ROWS = 1_048_576
MAX_XLSX_CELL_CHARS = 32_767


def check_text_length(text: str, name: str, row: int) -> None:
    if len(text) > MAX_TEXT_CHARS:
        raise TokgraphError(
            f"{name}, row {row}: the text has {len(text):,} characters and the limit is "
            f"{MAX_TEXT_CHARS:,}. Shorten or split it."
        )
