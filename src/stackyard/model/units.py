"""Times and memory sizes, as people write them."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MEGABYTES = {"M": 1, "G": 1024, "T": 1024**2}


def parse_time(value: Any) -> int:
    """Seconds. A bare number is refused: Slurm reads it as minutes, Grid Engine as seconds."""
    seconds = value if isinstance(value, int) else 0
    if found := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(value)):
        parts = zip(found.groups("0"), "dhms", strict=True)
        seconds = sum(int(number) * _SECONDS[unit] for number, unit in parts)
    elif re.fullmatch(r"(\d+[smhd])+", str(value)):
        seconds = sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\w)", value))
    if not seconds:
        raise ValueError(f"{value!r} is not a time; write 90m, 2h, 1d12h or 01:30:00")
    return seconds


def parse_memory(value: Any) -> int:
    """Megabytes."""
    megabytes = value if isinstance(value, int) else 0
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])I?B?", str(value).upper()):
        megabytes = round(float(found[1]) * _MEGABYTES[found[2]])
    if not megabytes:
        raise ValueError(f"{value!r} is not a memory size; write 500M or 16G")
    return megabytes


def parse_word(value: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", value, re.ASCII):
        raise ValueError(f"{value!r}: schedulers take only letters, digits and . _ + - here")
    return value


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def size(megabytes: int) -> str:
    return f"{megabytes // 1024}G" if megabytes % 1024 == 0 else f"{megabytes}M"


Seconds = Annotated[int, BeforeValidator(parse_time, json_schema_input_type=str)]
Megabytes = Annotated[int, BeforeValidator(parse_memory, json_schema_input_type=str)]
Word = Annotated[str, AfterValidator(parse_word)]
