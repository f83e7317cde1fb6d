"""`stackyard sbom`: what is live, as a CycloneDX 1.6 document."""

from typing import Any
from urllib.parse import quote

from stackyard import __version__
from stackyard.model.manifest import Manifest
from stackyard.model.module import Component, Module
from stackyard.model.names import with_everything_loaded_by

SITE_REFERENCE = "site"


def bill_of_materials(manifest: Manifest, wanted: tuple[str, ...]) -> dict[str, Any]:
    names = manifest.names
    chosen = sorted({build.name for name in wanted for build in names.builds[names.resolve(name)]})
    chosen = chosen or list(manifest.modules)
    loads = {name: module.loads for name, module in manifest.modules.items()}
    components: dict[str, dict[str, Any]] = {}
    edges = {SITE_REFERENCE: list(map(_reference, chosen))}
    for name in sorted(with_everything_loaded_by(chosen, loads)):
        module = manifest.modules[name]
        parts = [_part(component) for component in module.components]
        components |= {item["bom-ref"]: item for item in (_module(module), *parts)}
        edges[_reference(name)] = [*map(_reference, module.loads), *(p["bom-ref"] for p in parts)]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {
                "components": [{"type": "application", "name": "stackyard", "version": __version__}]
            },
            "component": {
                "type": "platform",
                "bom-ref": SITE_REFERENCE,
                "name": manifest.cluster.name,
            },
        },
        "components": list(components.values()),
        "dependencies": [{"ref": ref, "dependsOn": sorted(set(on))} for ref, on in edges.items()],
    }


def _reference(name: str) -> str:
    return f"module:{name}"


def _module(module: Module) -> dict[str, Any]:
    facts = {"route": module.owner, "prefix": module.prefix}
    return {
        "type": "application",
        "bom-ref": _reference(module.name),
        "name": module.name,
        "version": module.version,
        "description": module.summary,
        "properties": [
            {"name": f"stackyard:{key}", "value": value} for key, value in facts.items()
        ],
    }


def _part(component: Component) -> dict[str, Any]:
    kind, name, version, digest = component
    part: dict[str, Any] = {
        "type": "container" if kind == "image" else "library",
        "name": name,
        "version": version,
    }
    purl_type = kind if kind in ("conda", "pypi") else "generic"
    purl = f"pkg:{purl_type}/{quote(name)}@{quote(version, safe='')}"
    part |= {"bom-ref": f"{kind}:{name}@{version}#{digest}", "purl": purl}
    if kind == "spack":
        return part | {"properties": [{"name": "spack:hash", "value": digest}]}
    return part | {"hashes": [{"alg": "SHA-256", "content": digest}]}
