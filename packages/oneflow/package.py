from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class Oneflow(LockedPackage):
    """OneFlow from its official wheels, with the oneflow.config that they have lost."""

    homepage = recipe_data("oneflow", "app.yaml")["homepage"]

    license("Apache-2.0")

    locked_builds("oneflow")
