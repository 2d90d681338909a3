"""Tell a text column of categories from one that a CSV reader failed to parse.

Nothing is converted here, since only the user knows whether 1.200 is over a thousand,
or which of 01/02 is the month. The verdict depends on the distinct labels alone, so it
is the same however the rows are ordered, repeated or split into blocks.
"""

import re
from collections.abc import Sequence
from typing import Any

MAX_LABELS = 1000  # more are identifiers or free text, rather than categories
FEW_LABELS = 10  # so many may be doses, grades or survey waves

CURRENCY = r"(?:[a-z]{0,3}[$¢£¥\u20a0-\u20bf]|usd|eur|gbp|chf|inr|rs\.?|kr\.?)"
AMOUNT = re.compile(
    rf"""
    [<>~≤≥]?=?\s? [-+\u2212(]? {CURRENCY}?\s? [-+\u2212(]?
    (?!0\d)  # a leading zero marks a code
    (?: \d{{1,3}} (?:[,.'\u2019\s]\d{{2,3}})* [,.'\u2019\s]\d{{3}} (?:[.,]\d+)?
      | \d*[.,]\d+
      | \d+ )
    (?:e[-+]?\d+)?
    (?: \s?(?:[%+*)-]|°[cf]?|{CURRENCY}) | \s[a-zµ/]{{1,4}} | [km] )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?:\s?[ap]m)?\s?(?:[a-z]{1,4}|[-+][\d:]+)?"
DATE = re.compile(
    rf"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?
    (?: \d{{4}} [-/.] (?:0?[1-9]|1[0-2]) (?:[-/.]\d\d?)?
      | \d\d? [-/.] \d\d? [-/.] (?:\d\d){{1,2}}
      | \d\d? / \d{{4}}
      | (?:\d+[-/\s]?)? {MONTH} (?:[-/\s]\d\d?(?:st|nd|rd|th)?,?)? [-/\s]? \d{{1,4}}
      | \d{{4}} [-\s]? q[1-4]
      | -?\d+\sdays? )
    (?:[t,\s]+{CLOCK})?
    | {CLOCK}
    """,
    re.VERBOSE | re.IGNORECASE,
)
PLACEHOLDER = re.compile(r"[-\u2013\u2014?.*_]*|#.+[!?]|[#<]?n[/.]?a[n.>]?|null", re.I)


def check_split(header: Any) -> None:
    """Refuse a frame whose only column holds a file's whole lines."""
    if separator := re.search("[;\t|]", str(header)):
        raise ValueError(
            f"X has one column, {header!r}, so its file was not split into columns. "
            f"Read it with the separator {separator[0]!r}."
        )


def check_text_labels(feature: Any, labels: Sequence[Any]) -> None:
    """Refuse to take amounts, dates or identifiers for categories."""
    texts = list(map(str, labels))
    for kind, pattern in {"dates or times": DATE, "numbers": AMOUNT}.items():
        if (cause := _unparsed_value(texts, pattern)) is not None:
            raise ValueError(
                f"Feature {feature!r} holds {kind} as text, because of values such as "
                f"{cause!r}. Convert it, for example with read_csv's options "
                "(na_values, thousands, decimal, parse_dates), to_numeric or "
                "to_datetime. If each value is a category, give it a category dtype or "
                "name it in categorical_features."
            )
    if len(labels) > MAX_LABELS:
        raise ValueError(
            f"The text feature {feature!r} has {len(labels)} distinct values, and the "
            f"limit is {MAX_LABELS}. Drop it, convert it to numbers or dates, or name "
            "it in categorical_features if each is a category."
        )


def _unparsed_value(texts: list[str], pattern: re.Pattern[str]) -> str | None:
    """If the texts are values of this form, one that shows why they are text."""
    placeholders, values, words = [], [], []
    for text in texts:
        if PLACEHOLDER.fullmatch(text.strip()):
            placeholders.append(text)
        elif pattern.fullmatch(text.strip()):
            values.append(text)
        else:
            words.append(text)
    formatted = [value for value in values if not value.isdigit()]
    if len(formatted) > FEW_LABELS:
        is_unparsed = len(values) > len(words)
    elif any(re.search(r"\d", word) for word in words):
        is_unparsed = False  # 207a among digits shows that they are codes
    elif placeholders and not words:
        is_unparsed = len(values) > 1
    else:
        # Each word is a sign of labels, as X and Y are among the chromosomes.
        is_unparsed = len(values) > FEW_LABELS * (1 + len(words))
    # Of the formatted values, the longest shows the most of the format.
    causes = [*placeholders, *words, *sorted(formatted, key=len, reverse=True)]
    return causes[0] if is_unparsed and causes else None
