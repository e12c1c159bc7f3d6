"""What the words of a column's header say: its name, its unit, and whether it holds limits."""

from __future__ import annotations

import functools
import re
import unicodedata

LIMIT_WORDS = {
    "lower": ("lower", "low", "lo", "lcl", "lci", "ll", "lb", "lowerlimit", "lowerbound"),
    "upper": ("upper", "high", "hi", "ucl", "uci", "ul", "ub", "upperlimit", "upperbound"),
}

_POWERS_OF_TEN = {"thousand": 3, "tausend": 3, "mille": 3, "mil": 3, "million": 6}
_GROUPED_ZERO = r"(?:[,.' _\xa0\u202f]?0)"  # a zero, perhaps after a thousands separator

PER = re.compile(
    r"(?i)‰|"
    r"(?:(?<![a-z])(?:per|pro|je|pour|por)|/)[ _.]?"  # "per" in four languages, or a slash, then:
    rf"(?:(?P<word>{'|'.join(_POWERS_OF_TEN)})"  # thousand
    r"|(?:10(?:\^|\*\*)|1e\+?0?)(?P<power>\d)"  # 10^5 or 1e5
    r"|10(?P<raised>[³⁴⁵⁶])"  # 10⁵
    rf"|(?P<digits>1{_GROUPED_ZERO}*k|1{_GROUPED_ZERO}+))"  # 100k or 100,000
    r"(?![a-z0-9])"
)
"""A unit such as "per 100,000"."""

# A mention of an interval, such as "95% CI", "confidence limits" or "IC 95%".
_INTERVAL = re.compile(
    r"(?<![a-z])"
    r"(?:\d\d(?:[.,]\d+)?\s*%?\s*-?\s*)?"  # the level, before the words
    r"(?:c\.?i\.?|ki|ic|cri|(?:confidence|credible)[ _]?(?:interval|limits?))(?![a-z])"
    r"(?:[ _]?\d\d\s*%?)?"  # or after them
)
# A confidence level by itself, as in "lower 95%".
_LEVEL = re.compile(r"(?<![\d.])9[059](?![\d.])\s*%?")
_PERCENT = re.compile(r"(?:\bin\s+)?(?:%|(?<![a-z])(?:percent|pct)(?![a-z]))")


@functools.lru_cache(maxsize=4096)
def normalized_header(header: str) -> str:
    """Return a header without case, accents, spaces, punctuation, "%" or mention of an interval.

    For example, "Sensitivity (%), lower 95% CI" gives "sensitivitylower".
    """
    decomposed = unicodedata.normalize("NFD", header.casefold())
    text = re.sub("[\u0300-\u036f]", "", decomposed)  # the accents, now apart from their letters
    if _INTERVAL.search(text) or re.search("lower|upper|lcl|ucl", text):
        text = _INTERVAL.sub("", text)
        text = _LEVEL.sub("", text)
    text = _PERCENT.sub("", text)
    return re.sub(r"[\W_]+", "", text)


def stated_unit(header: str) -> int:
    """Return a header's unit as a power of ten: 2 for percent, 3 for per 1,000, and 0 for none."""
    per = PER.search(header)
    if per is None:
        # The 95% of a confidence interval is no unit.
        without_levels = re.sub(r"\d\s*%", "", header.casefold())
        return 2 if _PERCENT.search(without_levels) else 0
    exponent = per["power"] or per["raised"]
    if exponent:
        return unicodedata.digit(exponent)
    if per["word"]:
        return _POWERS_OF_TEN.get(per["word"].lower(), 3)
    if per["digits"]:
        return per["digits"].lower().replace("k", "000").count("0")
    return 3  # the sign ‰


def stated_level(header: str) -> float | None:
    """Return the confidence level that a header states, such as 0.9 for "Lower 90% CI"."""
    text = header.casefold()
    mention = _INTERVAL.search(text) or _LEVEL.search(text)
    number = mention and re.search(r"\d\d(?:[.,]\d+)?", mention[0])
    return float(f"{number[0].replace(',', '.')}e-2") if number and number[0] >= "50" else None


def bare_end(header: str) -> str | None:
    """Return "lower" or "upper" for a header such as "Lower 95% CI" that names no rate."""
    without_number = re.sub(r"_\d$", "", header)  # a repeated header gets a number
    word = normalized_header(without_number)
    for end, words in LIMIT_WORDS.items():
        if word in words:
            return end
    return None


def says_interval(header: str) -> bool:
    """Return whether a header mentions an interval, as "Sens (95% CI)" does."""
    return bool(_INTERVAL.search(header.casefold()))
