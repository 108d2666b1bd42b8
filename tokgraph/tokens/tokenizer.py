"""Splitting texts into the encoder's tokens."""

import hashlib
from array import array
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from tokgraph.base.errors import TokgraphError
from tokgraph.tokens.source import encoder_folder, loading
from tokgraph.tokens.spec import EncoderSpec


class Tokens(NamedTuple):
    """One text as the encoder sees it. `ids[start:stop]` are its own tokens: the graph's nodes."""

    ids: list[int]
    start: int
    stop: int

    @property
    def n_nodes(self) -> int:
        return self.stop - self.start

    def key(self) -> bytes:
        """Equal for texts that the encoder cannot tell apart."""
        numbers = array("i", [self.start, self.stop, *self.ids])
        return hashlib.blake2b(numbers, digest_size=16).digest()


@dataclass
class TokenCounts:
    """How many texts the encoder could not read whole."""

    cut: int = 0
    mostly_unknown: int = 0
    empty: int = 0

    def __add__(self, other: "TokenCounts") -> "TokenCounts":
        return TokenCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def notes(self, spec: EncoderSpec) -> list[str]:
        messages = [
            (self.cut, f"cut to {spec.max_length} tokens; --max-length (max_length) raises that"),
            (
                self.mostly_unknown,
                f"mostly unknown to the tokenizer of {spec.name}; "
                "the multilingual recipe knows more scripts and emoji",
            ),
            (self.empty, "empty, or with nothing that the tokenizer keeps"),
        ]
        return [f"{n:,} text{'s' * (n > 1)} {what}." for n, what in messages if n]


class Tokenizer:
    def __init__(self, spec: EncoderSpec) -> None:
        from transformers import AutoTokenizer

        folder = encoder_folder(spec, weights=False)
        with loading(spec.name):
            wrapper = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._backend = wrapper.backend_tokenizer
        if len(wrapper) <= len(wrapper.all_special_ids) + 1:
            raise TokgraphError(f"The encoder {spec.name} has no tokenizer files.")
        self._backend.no_padding()
        self._backend.enable_truncation(spec.max_length)
        # A "[SEP]" that someone typed is text, not a control token.
        self._backend.encode_special_tokens = True
        self._unknown = wrapper.unk_token_id
        self._controls = {
            token: token[0] + " " + token[1:]
            for token in wrapper.all_special_tokens
            if type(self._backend.model).__name__ == "Unigram"
        }
        self.prefix = spec.prefix

    def __call__(self, texts: Sequence[str], counts: TokenCounts | None = None) -> list[Tokens]:
        encodings = self._backend.encode_batch([self.prefix + self._plain(t) for t in texts])
        tokens = [self._tokens(encoding) for encoding in encodings]
        if counts is not None:
            for encoding, text in zip(encodings, tokens, strict=True):
                counts.cut += bool(encoding.overflowing)
                counts.mostly_unknown += 2 * text.ids.count(self._unknown) > text.n_nodes
                counts.empty += text.n_nodes == 0
        return tokens

    def pieces(self, text: str) -> list[tuple[str, int, int]]:
        """Each node's token, with where it starts and ends in `text`."""
        plain = self._plain(text)
        encoding = self._backend.encode(self.prefix + plain)
        _, start, stop = self._tokens(encoding)
        # `_plain` changes only spaces, so the other characters of both are in step.
        solid = [place for place, character in enumerate(text) if not character.isspace()]
        before = [0, *accumulate(not character.isspace() for character in plain)]
        pieces = []
        for token, offsets in zip(
            encoding.tokens[start:stop], encoding.offsets[start:stop], strict=True
        ):
            first, last = (before[max(0, offset - len(self.prefix))] for offset in offsets)
            begin = solid[min(first, len(solid) - 1)]
            pieces.append((token, begin, solid[last - 1] + 1 if last > first else begin))
        return pieces

    def _plain(self, text: str) -> str:
        # A Unigram vocabulary matches "</s>" even when told not to; a space stops that.
        for token, broken in self._controls.items():
            text = text.replace(token, broken)
        return text.strip()

    def _tokens(self, encoding: Any) -> Tokens:
        ids, special, offsets = encoding.ids, encoding.special_tokens_mask, encoding.offsets
        start, stop = 0, len(ids)
        while start < stop and (special[start] or self._in_prefix(offsets[start])):
            start += 1
        while stop > start and special[stop - 1]:
            stop -= 1
        return Tokens(ids, start, stop)

    def _in_prefix(self, offset: tuple[int, int]) -> bool:
        return bool(self.prefix) and offset[1] <= len(self.prefix)


shared_tokenizer = lru_cache(maxsize=4)(Tokenizer)
