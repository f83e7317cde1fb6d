from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class Finn(LockedPackage):
    """FINN+, the compiler from quantised neural networks to FPGA designs."""

    homepage = recipe_data("finn", "app.yaml")["homepage"]

    license("BSD-3-Clause")

    locked_builds("finn")
