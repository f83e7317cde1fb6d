from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class CondaPython(LockedPackage):
    """The Python interpreter as built by conda-forge, shared between locked applications."""

    homepage = recipe_data("conda-python", "app.yaml")["homepage"]

    license("Python-2.0")

    locked_builds("conda-python")
