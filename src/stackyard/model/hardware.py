"""What a build needs, what a node type has, and whether the two fit."""

import platform
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import archspec.cpu
from pydantic import BeforeValidator, PositiveInt, field_validator

from stackyard.base.errors import did_you_mean
from stackyard.base.record import Record
from stackyard.model.fields import Line, OneOrMore, PathText, Release, version_order
from stackyard.model.gpus import driver_bounds
from stackyard.model.units import Megabytes, Word


@cache
def _known_features() -> frozenset[str]:
    targets = archspec.cpu.TARGETS.values()
    return frozenset(feature for target in targets for feature in target.features)


def target_features(target: str) -> frozenset[str]:
    return frozenset(archspec.cpu.TARGETS[target].features)


def _yes_or_details(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in ("true", "yes", "false", "no"):
        return {} if value.lower() in ("true", "yes") else None
    return value


class GpuNeeds(Record):
    cuda: Release | None = None
    arch: Annotated[tuple[PositiveInt, ...], OneOrMore] = ()
    # The build carries PTX, which the driver compiles for any later architecture.
    newer: bool = False

    def runs_on(self, arch: int) -> bool:
        same_generation = any(built // 10 == arch // 10 and built <= arch for built in self.arch)
        return not self.arch or same_generation or (self.newer and arch > max(self.arch))


class CardNeeds(Record):
    """An accelerator other than an NVIDIA GPU."""

    kind: Word
    # A file that its driver makes. Guards can see this much, but not the card's model.
    device: PathText = ""
    models: Annotated[tuple[Word, ...], OneOrMore] = ()
    # What to use on the other models.
    otherwise: Line = ""

    def accepts(self, card: "Card") -> bool:
        models = [model.lower() for model in self.models]
        return card.kind == self.kind and (not models or card.model.lower() in models)

    def __str__(self) -> str:
        models = f" ({' or '.join(self.models)})" if self.models else ""
        return f"a card of the kind {self.kind}{models}"


class Needs(Record):
    cpu: Annotated[tuple[str, ...], OneOrMore] = ()
    glibc: Release | None = None
    gpu: Annotated[GpuNeeds | None, BeforeValidator(_yes_or_details, GpuNeeds | bool)] = None
    card: CardNeeds | None = None

    @field_validator("cpu")
    @classmethod
    def _expand_targets(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        features: set[str] = set()
        for name in names:
            if name in archspec.cpu.TARGETS:
                features |= target_features(name)
            elif name in _known_features():
                features.add(name)
            else:
                hint = did_you_mean(name.lower(), [*_known_features(), *archspec.cpu.TARGETS])
                raise ValueError(f"'{name}' is no CPU feature or target that archspec knows{hint}")
        return tuple(sorted(features))

    def __bool__(self) -> bool:
        return bool(self.cpu or self.glibc or self.accelerated)

    @property
    def accelerated(self) -> bool:
        return bool(self.gpu or self.card)

    def summary(self) -> str:
        parts = [f"a CPU with {', '.join(self.cpu)}"] if self.cpu else []
        if self.glibc:
            parts.append(f"glibc {self.glibc}")
        if self.gpu:
            arch = ", ".join(map(str, self.gpu.arch)) + " or newer" * self.gpu.newer
            parts.append("an NVIDIA GPU" + (f" of architecture {arch}" if arch else ""))
        if self.gpu and self.gpu.cuda:
            parts.append(f"a driver for CUDA {self.gpu.cuda}")
        if self.card:
            parts.append(str(self.card))
        return "; ".join(parts) or "nothing special"

    def together_with(self, other: "Needs") -> "Needs":
        if not (self and other) or self == other:
            return self or other
        gpu = self.gpu or other.gpu
        if self.gpu and other.gpu:
            gpu = self.gpu.model_copy(update=other.gpu.model_dump(exclude_defaults=True))
        glibc = max(filter(None, (self.glibc, other.glibc)), key=version_order, default=None)
        return Needs(cpu=self.cpu + other.cpu, glibc=glibc, gpu=gpu, card=other.card or self.card)


class Gpu(Record):
    arch: PositiveInt
    count: PositiveInt = 1
    model: Line | None = None
    driver: PositiveInt | None = None


class Card(Record):
    kind: Word
    model: Word
    count: PositiveInt = 1
    # {cards} stands for the number. Left out, the scheduler's resource is named after the kind.
    request: Line | None = None


class NodeType(Record):
    cpu: str
    cores: PositiveInt | None = None
    memory: Megabytes | None = None
    count: PositiveInt | None = None
    glibc: Release | None = None
    gpu: Gpu | None = None
    card: Card | None = None
    request: Line = ""

    @field_validator("cpu")
    @classmethod
    def _known_target(cls, name: str) -> str:
        if name not in archspec.cpu.TARGETS:
            hint = did_you_mean(name.lower(), archspec.cpu.TARGETS)
            raise ValueError(f"'{name}' is not an archspec CPU name, such as haswell{hint}")
        return name

    def lacks(self, needs: Needs) -> list[str]:
        """What keeps a build off this node type. A fact that the site leaves out passes."""
        target = archspec.cpu.TARGETS[self.cpu]
        # A root serves the architecture that deploys it.
        if target.family.name != platform.machine():
            return [f"an {platform.machine()} CPU"]
        missing = [feature for feature in needs.cpu if feature not in target]
        if needs.glibc and self.glibc and version_order(self.glibc) < version_order(needs.glibc):
            missing.append(f"glibc {needs.glibc}")
        if needs.gpu and not self.gpu:
            missing.append("a GPU")
        elif needs.gpu and self.gpu:
            if not needs.gpu.runs_on(self.gpu.arch):
                missing.append(f"GPU architecture {', '.join(map(str, needs.gpu.arch))}")
            oldest = driver_bounds(needs.gpu.cuda)[0] if needs.gpu.cuda else 0
            if self.gpu.driver and self.gpu.driver < oldest:
                missing.append(f"NVIDIA driver {oldest}")
        if needs.card and not (self.card and needs.card.accepts(self.card)):
            missing.append(str(needs.card))
        return missing


def fit_nodes(needs: Needs, nodes: Mapping[str, NodeType]) -> dict[str, NodeType]:
    """The node types to ask for. CPU work stays off accelerators while any other node fits."""
    fit = {name: node for name, node in nodes.items() if not node.lacks(needs)}
    return {name: node for name, node in fit.items() if not (node.gpu or node.card)} or fit
