"""A build's needs as a list of probes, which the Lua, Tcl and shell guards all run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stackyard.model import gpus
from stackyard.model.accelerators import AcceleratorNeed, CardNeeds, GpuNeeds
from stackyard.model.cluster import Cluster
from stackyard.model.hardware import Needs, NodeType, fit_nodes

_KERNEL_FLAG_NAMES = {"sse3": "pni"}
# What a probe says about a node. All three languages fill in %s alike.
SENTENCES = {
    "cpu": "the CPU lacks %s",
    "glibc": "it needs glibc 2.%s, and this node has 2.%s",
    "no_gpu": "there is no NVIDIA GPU with a driver",
    "old_driver": "CUDA %s needs NVIDIA driver %s, and this node has %s",
    "partial_driver": "some features of CUDA %s need NVIDIA driver %s, and this node has %s",
    "gpu_model": "it is built for GPU architecture %s, and this node has %s",
    "card": "it needs %s, and %s is missing",
}


@dataclass(frozen=True)
class Probe:
    """One test of a node. Each guard has a function of this name, which takes these facts."""

    name: str
    facts: Mapping[str, object]


@dataclass(frozen=True)
class Guard:
    probes: tuple[Probe, ...]
    # How to get a node that passes.
    advice: str


def guard_for(needs: Needs, cluster: Cluster) -> Guard:
    return Guard(tuple(_probes(needs, cluster)), _advice(needs, cluster.nodes))


def gpu_models(cluster: Cluster) -> dict[str, int]:
    """Map text in a GPU's name to its architecture. The first match wins."""
    own = {n.gpu.model: n.gpu.arch for n in cluster.nodes.values() if n.gpu and n.gpu.model}
    return own | {model: arch for model, arch in gpus.MODELS.items() if model not in own}


def _probes(needs: Needs, cluster: Cluster) -> Iterator[Probe]:
    if needs.cpu:
        yield Probe("cpu", {"flags": [_KERNEL_FLAG_NAMES.get(name, name) for name in needs.cpu]})
    if needs.glibc:
        yield Probe("glibc", {"minor": int(needs.glibc.partition(".")[2])})
    for need in needs.accelerators.values():
        if probe := _accelerator_probe(need, cluster):
            yield probe


def _accelerator_probe(need: AcceleratorNeed, cluster: Cluster) -> Probe | None:
    """A card that names no device file cannot be probed."""
    match need:
        case GpuNeeds():
            return _gpu_probe(need, cluster)
        case CardNeeds(device=device) if device:
            return Probe("card", {"wanted": str(need), "device": device})
    return None


def _gpu_probe(need: GpuNeeds, cluster: Cluster) -> Probe:
    facts: dict[str, object] = {}
    if need.cuda:
        oldest, full = gpus.driver_bounds(need.cuda)
        facts |= {"cuda": need.cuda, "oldest_driver": oldest, "full_driver": full}
    if need.arch:
        known = sorted(set(gpu_models(cluster).values()))
        facts["built_for"] = ", ".join(map(str, need.arch))
        facts["runs_on"] = list(filter(need.runs_on, known))
    return Probe("gpu", facts)


def _advice(needs: Needs, nodes: Mapping[str, NodeType]) -> str:
    fit = fit_nodes(needs, nodes)
    if requests := list(dict.fromkeys(node.request for node in fit.values() if node.request)):
        return f"Ask the scheduler for a suitable node with: {'  or  '.join(requests)}"
    if fit:
        return f"Use a node of the type {' or '.join(fit)}."
    if nodes:
        return "No node type of this cluster can run it."
    return ""
