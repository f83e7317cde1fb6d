"""What a plan or a deploy tells the administrator."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from stackyard.base.errors import last_lines
from stackyard.base.record import Record
from stackyard.model.manifest import CheckResult, Manifest

SHOWN_OUTPUT_LINES = 4


class Change(Record):
    name: str
    action: Literal["add", "change", "keep", "remove", "wait"]
    route: str = ""
    prefix: str = ""
    waiting_for: str = ""
    checks: tuple[CheckResult, ...] = ()


class Report(Record):
    modules: tuple[Change, ...]
    # The folders whose default is new or has moved.
    defaults: dict[str, str] = {}
    warnings: tuple[str, ...] = ()
    # None where nothing was published.
    generation: int | None = None

    def lines(self) -> Iterator[str]:
        for change in self.modules:
            detail = f"waiting for {change.waiting_for}" if change.waiting_for else ""
            yield f"{change.action:<7}{change.name}  ({detail or change.route + ' route'})"
            yield from result_lines(change.checks)
        for folder, name in self.defaults.items():
            yield f"default {folder} -> {name}"
        for warning in self.warnings:
            yield f"warning: {warning}"


def result_lines(results: Iterable[CheckResult]) -> Iterator[str]:
    for result in results:
        yield f"  {result.outcome}: {result.title}"
        if result.output:
            yield last_lines(result.output, SHOWN_OUTPUT_LINES)


def compare(
    live: Manifest, wanted: Manifest, changed: set[str], waiting_for: Mapping[str, str]
) -> Report:
    changes = []
    for name, module in sorted((live.modules | wanted.modules).items()):
        action: Literal["add", "change", "keep", "remove"] = "keep"
        if name not in wanted.modules:
            action = "remove"
        elif name in changed:
            action = "change" if name in live.modules else "add"
        checks = wanted.results.get(name, ()) if name in changed else ()
        changes.append(
            Change(
                name=name, action=action, route=module.owner, prefix=module.prefix, checks=checks
            )
        )
    changes += [
        Change(name=n, action="wait", waiting_for=w) for n, w in sorted(waiting_for.items())
    ]
    before, after = live.names.defaults, wanted.names.defaults
    moved = {folder: name for folder, name in sorted(after.items()) if before.get(folder) != name}
    return Report(modules=tuple(changes), defaults=moved)
