"""When two spellings name the same class, category or column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.0*)?")
# Marks that only join words. Those that carry meaning stay: A+ and A-, <50K and >50K, 1-2 and 12.
_JOINS = re.compile(r"(?<=[^\W\d_])[\s_\-/,.'’()]+(?=[^\W_])|(?<=\d)[\s_\-/,()]+(?=[^\W\d_])")
_SHORT_WORDS = ("no", "ok", "ng")


def name_key(name: object) -> str:
    """What is left of a name without its letter case, the joins between its words, and a number's padding."""
    # An export puts ' before text that looks like a formula.
    text = unicodedata.normalize("NFKC", str(name)).strip().removeprefix("'").casefold()
    if _WHOLE_NUMBER.fullmatch(text):
        return str(int(text.partition(".")[0]))
    return _JOINS.sub("", text).rstrip(".)") or text


def are_numbers(names: Sequence[str]) -> bool:
    return all(map(_WHOLE_NUMBER.fullmatch, names))


def usual_spellings(texts: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Paris, PARIS and "Paris." become whichever is commonest. Short codes such as a and A stay apart."""
    keys = [text if _is_code(text) else name_key(text) for text in texts]
    usual = {key: text for _, text, key in sorted(zip(counts, texts, keys, strict=True))}
    return [usual[key] for key in keys]


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """The position of each name among the known ones, if it is one of them in any spelling."""
    exact = {name: position for position, name in enumerate(known)}
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    keys = [name_key(name) for name in known]
    uses, given = Counter(keys), set(names)
    by_key = {
        key: position
        for position, (key, name) in enumerate(zip(keys, known, strict=True))
        # Whoever writes both a and A means two things by them.
        if uses[key] == 1 and not (_is_code(name) and name in given)
    }
    return [exact[name] if name in exact else by_key.get(name_key(name)) for name in names]


def _is_code(text: str) -> bool:
    return len(text) <= 2 and text.isalpha() and text.lower() not in _SHORT_WORDS
