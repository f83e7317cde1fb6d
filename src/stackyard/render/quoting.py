"""One function for each language, which turns any text into one literal of it."""

import re
import shlex


def lua(value: object) -> str:
    def escape(match: re.Match[str]) -> str:
        char = match.group()
        return {"\n": "\\n", '"': '\\"', "\\": "\\\\"}.get(char) or f"\\{ord(char):03d}"

    return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', escape, str(value)) + '"'


def tcl(value: object) -> str:
    """Braces are escaped too, so the literal is safe inside a braced block."""

    def escape(match: re.Match[str]) -> str:
        char = match.group()
        return f"\\{ord(char):03o}" if char < " " else f"\\{char}"

    return '"' + re.sub(r'[\x00-\x1f"\\$\[\]{}]', escape, str(value)) + '"'


def sh(value: object) -> str:
    return shlex.quote(str(value))


def csh(value: object) -> str:
    """History substitution works even between single quotes."""
    return "'" + str(value).replace("'", "'\\''").replace("!", "'\\!'") + "'"
