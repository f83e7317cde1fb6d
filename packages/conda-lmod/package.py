from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class CondaLmod(LockedPackage):
    """The Lmod module tool as built by conda-forge, for machines that have no module tool."""

    homepage = recipe_data("conda-lmod", "app.yaml")["homepage"]

    license("MIT")

    locked_builds("conda-lmod")
