"""A build's needs as tests and sentences, ready for the Lua, Tcl and shell guards."""

from collections.abc import Mapping
from dataclasses import dataclass

from stackyard.model import gpus
from stackyard.model.accelerators import GpuNeeds
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs, NodeType, fit_nodes

_KERNEL_FLAG_NAMES = {"sse3": "pni"}


@dataclass(frozen=True)
class GpuGuard:
    oldest_driver: int
    matching_driver: int
    models: dict[str, bool]
    driver_refusal: str
    driver_warning: str
    model_refusal: str


@dataclass(frozen=True)
class Guard:
    """Each sentence is completed on the node with what was found there."""

    cpu_flags: tuple[str, ...]
    glibc_minor: int
    glibc_refusal: str
    gpu: GpuGuard | None
    device: str
    device_refusal: str
    advice: str


def guard_for(needs: Needs, cluster: Cluster) -> Guard:
    card = needs.card
    return Guard(
        cpu_flags=tuple(_KERNEL_FLAG_NAMES.get(feature, feature) for feature in needs.cpu),
        glibc_minor=int(needs.glibc.partition(".")[2]) if needs.glibc else 0,
        glibc_refusal=f"it needs glibc {needs.glibc}, and this node has 2.",
        gpu=_gpu_guard(needs.gpu, cluster.nodes) if needs.gpu else None,
        device=card.device if card else "",
        device_refusal=f"it needs {card}, and {card.device} is missing" if card else "",
        advice=_advice(needs, cluster.nodes),
    )


def _gpu_guard(needs: GpuNeeds, nodes: Mapping[str, NodeType]) -> GpuGuard:
    oldest, matching = gpus.driver_bounds(needs.cuda) if needs.cuda else (0, 0)
    models = {n.gpu.model: n.gpu.arch for n in nodes.values() if n.gpu and n.gpu.model}
    models |= {model: arch for model, arch in gpus.MODELS.items() if model not in models}
    built_for = ", ".join(map(str, needs.arch))
    return GpuGuard(
        oldest_driver=oldest,
        matching_driver=matching,
        models={model: needs.runs_on(arch) for model, arch in models.items() if needs.arch},
        driver_refusal=f"CUDA {needs.cuda} needs NVIDIA driver {oldest}, and this node has ",
        driver_warning=(
            f"some features of CUDA {needs.cuda} need NVIDIA driver {matching}, and this node has "
        ),
        model_refusal=f"it is built for GPU architecture {built_for}, and this node has ",
    )


def _advice(needs: Needs, nodes: Mapping[str, NodeType]) -> str:
    fit = fit_nodes(needs, nodes)
    if requests := list(dict.fromkeys(node.request for node in fit.values() if node.request)):
        return f"Ask the scheduler for a suitable node with: {'  or  '.join(requests)}"
    if fit:
        return f"Use a node of the type {' or '.join(fit)}."
    if nodes:
        return "No node type of this cluster can run it."
    return ""
