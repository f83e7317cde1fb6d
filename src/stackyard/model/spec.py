"""The part of Spack's spec syntax that chooses a locked build: name, version and variants."""

import re
from dataclasses import dataclass, field

from stackyard.model.fields import version_order

_NAME = re.compile(r"\s*(?:stackyard\.)?([A-Za-z0-9_][\w.-]*)")
_CLAUSE = re.compile(
    r"\s*@(?P<exact>=)?(?P<version>[\w.-]*:[\w.-]*|\w[\w.-]*)(?![\w.:,-])"
    r"|(?:\s*(?P<sign>[+~])|\s+-)(?P<switch>\w+)"
    r"|\s+(?!(?:target|os|platform|arch)=)(?P<key>\w+)=(?P<value>[\w.]+)(?=\s|$|[+~@])"
)


@dataclass(frozen=True)
class Spec:
    name: str
    version: str = ""
    exact: bool = False
    variants: dict[str, str | bool] = field(default_factory=dict)
    # What only Spack understands: compilers, targets, dependencies.
    rest: str = ""

    @classmethod
    def parse(cls, text: str) -> "Spec":
        name = _NAME.match(text)
        if not name:
            raise ValueError(f"{text!r} must start with a package name, such as zlib@1.3")
        version, exact, position = "", False, name.end()
        variants: dict[str, str | bool] = {}
        while clause := _CLAUSE.match(text, position):
            position = clause.end()
            if clause["version"]:
                if version:
                    raise ValueError(f"{text!r} names two versions; keep one")
                version, exact = clause["version"], bool(clause["exact"])
                continue
            key = clause["switch"] or clause["key"]
            value: str | bool = clause["sign"] == "+"
            if clause["key"]:
                value = {"true": True, "false": False}.get(clause["value"].lower(), clause["value"])
            if variants.setdefault(key, value) != value:
                raise ValueError(f"{text!r} gives '{key}' two values; keep one")
        return cls(name[1], version, exact, variants, text[position:].strip())

    def admits_version(self, version: str) -> bool:
        if self.exact:
            return version == self.version
        lowest, is_range, highest = self.version.partition(":")
        highest = highest if is_range else lowest
        order = version_order(version)
        return (not lowest or version_order(lowest) <= order) and (
            not highest or order <= version_order(highest) or version.startswith(f"{highest}.")
        )

    def admits(self, other: "Spec") -> bool:
        return (
            self.name == other.name
            and self.admits_version(other.version)
            and self.variants.items() <= other.variants.items()
        )

    def __str__(self) -> str:
        head = self.name + (f"@{'=' * self.exact}{self.version}" if self.version else "")
        variants = [
            f"{key}={value}" if isinstance(value, str) else ("+" if value else "~") + key
            for key, value in self.variants.items()
        ]
        return " ".join(filter(None, [head, *variants, self.rest]))
