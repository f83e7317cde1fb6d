"""Reads what a check printed, which may be far more than fits in memory."""

import os
from collections.abc import Sequence
from pathlib import Path

KEPT_BYTES = 4000
_CHUNK_CHARACTERS = 2**20
_LARGEST_LOG_BYTES = 2**20


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def ending_of(path: Path, size: int = KEPT_BYTES) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - size, 0))
        return stream.read().decode(errors="replace")


def absent_from(path: Path, expected: Sequence[str]) -> list[str]:
    """The expected texts that a file lacks. Differences in spacing do not count."""
    absent = {text: packed for text in expected if (packed := "".join(text.split()))}
    overlap, window = max(map(len, absent.values()), default=0), ""
    with path.open(errors="replace") as stream:
        while absent and (chunk := stream.read(_CHUNK_CHARACTERS)):
            window = window[-overlap:] + "".join(chunk.split())
            absent = {text: packed for text, packed in absent.items() if packed not in window}
    return list(absent)


def shorten_log(path: Path) -> None:
    if path.stat().st_size > _LARGEST_LOG_BYTES:
        path.write_text(f"(Only the end is kept.)\n{ending_of(path, _LARGEST_LOG_BYTES)}")
