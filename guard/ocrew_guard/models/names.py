"""What a model's name says about it. No model is named here, because every one will be retired."""

from __future__ import annotations

import re
from enum import IntEnum

SPECIALISED = re.compile(
    r"embed|rerank|moderation|whisper|transcribe|tts|audio|realtime|\blive\b|image|search"
)
LARGE = re.compile(r"opus|\bpro\b|\bmax\b|reason|thinking|\br1\b|large")
SMALL = re.compile(r"haiku|flash|\bmini\b|\blite\b|small|nano|\bair\b|instant")


class Size(IntEnum):
    SMALL = 0
    MEDIUM = 1
    LARGE = 2


def size_of(name: str) -> Size:
    if SMALL.search(name):
        return Size.SMALL
    if LARGE.search(name):
        return Size.LARGE
    return Size.MEDIUM
