"""The locked route: the recipes' own installer, run without Spack."""

from pathlib import Path

from stackyard.application import Build
from stackyard.fields import expand
from stackyard.locked.install import store_prefix
from stackyard.manifest import Install
from stackyard.module import Environment


def locked_install(build: Build, store: Path, supplied_sha256: str = "") -> Install:
    prefix = str(store_prefix(build, store, supplied_sha256))
    variables = {
        name: expand(value, prefix=prefix, version=build.line.version)
        for name, value in build.application.env.items()
    }
    return Install(
        route="locked",
        package=build.package,
        version=build.line.version,
        prefix=prefix,
        variants=build.variants,
        environment=Environment(variables=variables, prepend={"PATH": (f"{prefix}/bin",)}),
        interpreter=locked_install(build.interpreter, store) if build.interpreter else None,
    )
