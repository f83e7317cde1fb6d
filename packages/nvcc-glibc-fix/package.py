import os

from spack_repo.builtin.build_systems.generic import Package

from spack.package import *


class NvccGlibcFix(Package):
    """A header with which nvcc compiles on glibc 2.41 and newer, leaving CUDA itself untouched.

    A recipe needs only to depend on it. On an older glibc it changes nothing."""

    homepage = "https://docs.nvidia.com/cuda/cuda-compiler-driver-nvcc/"
    has_code = False

    license("MIT")

    # Spack does not hash the header, so a change to it needs a new version.
    version("1")

    sanity_check_is_file = ["include/bits/mathcalls.h"]

    def install(self, spec, prefix):
        mkdirp(prefix.include.bits)
        install(os.path.join(os.path.dirname(__file__), "mathcalls.h"), prefix.include.bits)

    def setup_dependent_build_environment(self, env, dependent_spec):
        # Every run of nvcc reads this, CMake's trial compiles included.
        env.append_flags("NVCC_APPEND_FLAGS", f"-I{self.prefix.include}")
