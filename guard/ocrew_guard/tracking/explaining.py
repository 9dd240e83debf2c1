"""Whether a call explains all of a change to a file. If it does not, a person may have saved the file too.

The versions are compared word by word, because a formatter may run after any edit.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

from ocrew_guard.tracking.intent import Replacement

WORD = re.compile(r"[^\W_]+")
# Formatters leave these operators alone. They do change quotes, brackets, commas and Markdown's markers.
WORD_OR_OPERATOR = re.compile(r"[^\W_]+|[+<>=!&%]")
# Formatters and the automatic fixes of linters add and remove these words by themselves.
FORMATTER_WORDS = frozenset(
    ("const", "let", "var", "type", "import", "from", "none", "is", "not", "f", "r", "u")
)
# From the keyword to the end of the line, or to the closing bracket if the names span several lines.
IMPORT = re.compile(r"^[ \t]*(?:import|from|use|using)\b[^\n({]*(?:[({][^(){}]*[)}])?.*", re.MULTILINE)
# Comparing each new word with each removed one must stay quick.
MOST_WORDS_PAIRED = 200


def by_formatter(before: str, now: str) -> bool:
    """A formatter keeps the words and their order. Only imports may be sorted, or removed when unused."""
    if not _words(now).keys() <= _words(before).keys():
        return False
    return _words_outside_imports(before) == _words_outside_imports(now)


def by_edits(before: str, now: str, replacements: Sequence[Replacement]) -> bool:
    """Whether some of these replacements, in any order, can have turned `before` into `now`."""
    may_gain: Counter[str] = Counter()
    may_lose: Counter[str] = Counter()
    starting_texts = [before]
    for replacement in replacements:
        if replacement.old is None:
            starting_texts.append(replacement.new)
            continue
        old, new = _words(replacement.old, WORD_OR_OPERATOR), _words(replacement.new, WORD_OR_OPERATOR)
        times = max(1, before.count(replacement.old)) if replacement.everywhere else 1
        for word, count in (new - old).items():
            may_gain[word] += count * times
        for word, count in (old - new).items():
            may_lose[word] += count * times
    present = _words(now, WORD_OR_OPERATOR)
    for text in starting_texts:
        start = _words(text, WORD_OR_OPERATOR)
        if not (present - start - may_gain) and not (start - present - may_lose):
            return True
    return False


def by_command_text(before: str, now: str, command: str) -> bool:
    """Whether every word that the file gained comes from the text of a command such as `echo` or `sed`."""
    old, new, command = _words(before), _words(now), command.lower()
    removed = list(old - new)[:MOST_WORDS_PAIRED]
    return all(word in command or _is_substitution(word, removed, command) for word in new - old)


def keeps_words(earlier: bytes, now: bytes) -> bool:
    return not _words(earlier.decode(errors="replace")) - _words(now.decode(errors="replace"))


def _is_substitution(word: str, removed: Collection[str], command: str) -> bool:
    """`sed s/value/amount/` turns "values" into "amounts", a word that the command does not contain."""
    for earlier in removed:
        start = _shared_start(word, earlier)
        end = len(word) - _shared_start(word[::-1], earlier[::-1])
        if word[start:end] in command:
            return True
    return False


def _shared_start(one: str, other: str) -> int:
    """How many letters the two words begin with in common."""
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other))))


def _words(text: str, pattern: re.Pattern[str] = WORD) -> Counter[str]:
    counts = Counter(pattern.findall(text.lower()))
    for word in FORMATTER_WORDS:
        del counts[word]
    return counts


def _words_outside_imports(text: str) -> list[str]:
    return [word for word in WORD.findall(IMPORT.sub("", text).lower()) if word not in FORMATTER_WORDS]
