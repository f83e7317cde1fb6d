from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class Pytorch(LockedPackage):
    """PyTorch with torchvision, prebuilt. Builtin py-torch is the source build."""

    homepage = recipe_data("pytorch", "app.yaml")["homepage"]

    license("BSD-3-Clause")

    locked_builds("pytorch")
