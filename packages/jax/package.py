from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class Jax(LockedPackage):
    """JAX from its official wheels. Builtin py-jax is the source build."""

    homepage = recipe_data("jax", "app.yaml")["homepage"]

    license("Apache-2.0")

    locked_builds("jax")
