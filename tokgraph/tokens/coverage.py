"""What a tokenizer's vocabulary can read: which symbols, which scripts, and which words."""

import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

import regex

# Symbols outside ASCII, and the marks that join and vary emoji.
SYMBOL = r"(?![\x00-\x7f])[\p{S}\p{Extended_Pictographic}\ufe0e\ufe0f\u20e3]"
# An English vocabulary has up to 700 single characters of another script, and none of its words.
SCRIPT_TOKENS = 800
_PLAIN_WORD = regex.compile(r"(?<![@#/.\w])[\p{L}\p{M}]{2,}(?![\w/@]|:/)")  # no handles or links


class Coverage:
    def __init__(self, backend: Any, unknown: int | None) -> None:
        self._backend, self._unknown = backend, unknown
        self.spelled = lru_cache(maxsize=None)(self._spelled)

    def knows_script(self, text: str) -> bool:
        """False if the vocabulary can at best spell out a third of the text's letters."""
        if text.isascii():
            return True
        scripts = [_script(letter) for letter in text[:200] if letter.isalpha()]
        others = (script for script in scripts if script != "LATIN")
        return 3 * sum(self._scripts[script] < SCRIPT_TOKENS for script in others) <= len(scripts)

    def knows_language(self, text: str) -> bool:
        """Whether whole words of the vocabulary cover 30% of the text's letters.

        An English WordPiece vocabulary covers about 85% in English, and 20% in other languages.
        """
        words = _PLAIN_WORD.findall(text[:1000].lower())
        known = (word for word in words if self._backend.token_to_id(word) is not None)
        return sum(map(len, known)) >= 0.3 * sum(map(len, words))

    def _spelled(self, symbol: str) -> str | None:
        """The symbol's name between spaces, or None if the tokenizer reads it, also in a word."""
        ids = self._backend.encode(f"{symbol} a{symbol}", add_special_tokens=False).ids
        if self._unknown not in ids:
            return None
        name = unicodedata.name(symbol, "emoji").lower()
        if name.startswith(("emoji modifier", "variation selector", "combining")):
            return " "
        return f" {name.replace('regional indicator symbol letter', 'flag')} "

    @cached_property
    def _scripts(self) -> Counter[str]:
        tokens = self._backend.decode_batch([[n] for n in range(self._backend.get_vocab_size())])
        return Counter(_script(token[-1]) for token in tokens if token[-1:].isalpha())


@lru_cache(maxsize=2**16)
def _script(letter: str) -> str:
    plain = unicodedata.normalize("NFKC", letter)[0]
    script = unicodedata.name(plain, "LATIN").replace("-", " ").split()[0]
    return "CJK" if script in ("HIRAGANA", "KATAKANA", "IDEOGRAPHIC") else script
