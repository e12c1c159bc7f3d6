"""What the words of a column's header say: its name, its unit, and whether it holds limits."""

from __future__ import annotations

import functools
import re
import unicodedata

LIMIT_WORDS = {
    "lower": ("lower", "low", "lo", "lcl", "lci", "ll", "lb", "lowerlimit", "lowerbound"),
    "upper": ("upper", "high", "hi", "ucl", "uci", "ul", "ub", "upperlimit", "upperbound"),
}

_POWERS = {"thousand": 3, "tausend": 3, "mille": 3, "mil": 3, "million": 6}

PER = re.compile(
    r"(?i)‰|(?:(?<![a-z])(?:per|pro|je|pour|por)|/)[ _.]?"
    rf"(?:(?P<word>{'|'.join(_POWERS)})|(?:10(?:\^|\*\*)|1e\+?0?)(?P<power>\d)|10(?P<raised>[³⁴⁵⁶])"
    r"|(?P<digits>1(?:[,.' _\xa0\u202f]?0)*k|1(?:[,.' _\xa0\u202f]?0)+))(?![a-z0-9])"
)

_LEVEL = r"(?:\d\d(?:[.,]\d+)?\s*%?\s*-?\s*)?"

_INTERVAL = re.compile(
    rf"(?<![a-z]){_LEVEL}"
    r"(?:c\.?i\.?|ki|ic|cri|(?:confidence|credible)[ _]?(?:interval|limits?))(?![a-z])"
    r"(?:[ _]?\d\d\s*%?)?"
)

_PERCENT = re.compile(r"(?:\bin\s+)?(?:%|(?<![a-z])(?:percent|pct)(?![a-z]))")

_LEVEL_ONLY = re.compile(r"(?<![\d.])9[059](?![\d.])\s*%?")


@functools.lru_cache(maxsize=4096)
def normalized_header(header: str) -> str:
    """A header without its case, accents, spacing, punctuation, unit or mention of an interval."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", header.casefold()))
    if _INTERVAL.search(text) or re.search("lower|upper|lcl|ucl", text):
        text = _LEVEL_ONLY.sub("", _INTERVAL.sub("", text))
    return re.sub(r"[\W_]+", "", _PERCENT.sub("", text))


def stated_unit(header: str) -> int:
    """2 for percent, 3 for per 1,000 and so on. The 95% of a confidence interval is no unit."""
    if per := PER.search(header):
        if power := per["power"] or per["raised"]:
            return unicodedata.digit(power)
        digits = (per["digits"] or "k").lower().replace("k", "000")
        return _POWERS.get((per["word"] or "").lower(), digits.count("0"))
    return 2 * bool(_PERCENT.search(re.sub(r"\d\s*%", "", header.casefold())))


def bare_end(header: str) -> str | None:
    """Which limit a header such as "Lower 95% CI" stands for, if it names no rate."""
    word = normalized_header(re.sub(r"_\d$", "", header))
    return next((end for end, words in LIMIT_WORDS.items() if word in words), None)


def says_interval(header: str) -> bool:
    return bool(_INTERVAL.search(header.casefold()))
