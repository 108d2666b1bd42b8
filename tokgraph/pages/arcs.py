"""A token graph as one long row of arcs, cut into a tile per token so that it wraps like text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

REACH = 4  # tokens; an arc from further away would cross lines, so its source is named instead
N_NAMED = 2
LONGEST = 24  # characters of a token


@dataclass
class Tile:
    name: str
    left: int
    width: int
    own: float = 0  # of its attention: to itself, and to the tokens on either side within reach
    before: float = 0
    after: float = 0
    far: list[tuple[float, str]] = field(default_factory=list)
    # Those that cross it: from, to, tokens spanned (below the row if negative), and share.
    arcs: list[tuple[float, float, int, float]] = field(default_factory=list)

    @property
    def centre(self) -> float:
        return self.left + self.width / 2


@dataclass
class Drawing:
    tiles: list[Tile]
    reach: int
    right_to_left: bool


def draw_arcs(
    text: str, tokens: Sequence[tuple[str, int, int]], edges: Sequence[tuple[int, int, float]]
) -> Drawing:
    """`edges` are a source token, a target token and the share of the target's attention."""
    kinds = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    drawing, at = Drawing([], 1, next(kinds, "L") != "L"), 0
    tiles = drawing.tiles
    for token, start, end in tokens:
        name = (text[start:end].strip() or token)[:LONGEST]
        if text[start - 1 : start].isalpha() and name[0].isalpha() and not _is_wide(name[0]):
            name = f"-{name}"  # the rest of a word
        width = max(56, 22 + sum(14 if _is_wide(c) else 9 if c.isupper() else 7 for c in name))
        tiles.append(Tile(name, -at - width if drawing.right_to_left else at, width))
        at += width
    for source, target, share in edges:
        tile, span = tiles[target], target - source
        if not span:
            tile.own += share
        elif abs(span) > REACH:
            tile.far = sorted([*tile.far, (share, tiles[source].name)], reverse=True)[:N_NAMED]
        else:
            tile.before += share if span > 0 else 0
            tile.after += share if span < 0 else 0
            drawing.reach = max(drawing.reach, abs(span))
            for crossed in tiles[min(source, target) : max(source, target) + 1]:
                crossed.arcs.append((tiles[source].centre, tile.centre, span, share))
    return drawing


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"
