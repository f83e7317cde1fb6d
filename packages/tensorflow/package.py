from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data


class Tensorflow(LockedPackage):
    """TensorFlow from its official wheels. Builtin py-tensorflow is the source build."""

    homepage = recipe_data("tensorflow", "app.yaml")["homepage"]

    license("Apache-2.0")

    locked_builds("tensorflow")
