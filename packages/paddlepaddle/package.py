import glob
import resource as limits

from spack.package import *
from spack.pkg.stackyard.stackyard_installer import LockedPackage, locked_builds, recipe_data

COMMON_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "ON_INFER": "ON",
    "WITH_GPU": "OFF",
    "WITH_XPU": "ON",
}
MACHINE_OPTIONS = {
    "x86_64": {
        "WITH_AVX": "ON",
        "WITH_DISTRIBUTE": "ON",
        "WITH_MKL": "ON",
        "WITH_MKLDNN": "ON",
        "WITH_NCCL": "OFF",
        "WITH_PYTHON": "ON",
        "WITH_XPU_BKCL": "ON",
    },
    "aarch64": {
        "LITE_GIT_TAG": "release/v2.9",
        "WITH_AARCH64": "ON",
        "WITH_ARM": "ON",
        "WITH_LITE": "ON",
        "WITH_TESTING": "OFF",
        "WITH_XBYAK": "OFF",
    },
}
MAKE_ARGUMENTS = {"x86_64": [], "aarch64": ["VERBOSE=1", "TARGET=ARMV8"]}
# The link opens more files than the usual limit of 1024.
OPEN_FILES = {"x86_64": 2048, "aarch64": 4096}


class Paddlepaddle(LockedPackage):
    """PaddlePaddle: the official wheels for CPUs, or 2.1 from source for Kunlun XPU cards.

    Builtin paddle is an unrelated program."""

    homepage = recipe_data("paddlepaddle", "app.yaml")["homepage"]
    git = "https://github.com/PaddlePaddle/Paddle.git"

    license("Apache-2.0")

    # The commit that the 2.1.0 release builds report.
    locked_builds("paddlepaddle", commits={"2.1.0": "4ccd9a0a86ad550a861c954d70e28ef15741b310"})

    with when("+xpu"):
        with default_args(type="build"):
            depends_on("c")
            depends_on("cxx")
            # CMake 4 rejects the oldest of the projects that the build downloads.
            depends_on("cmake@3.15:3")
            depends_on("gmake")
            depends_on("git")
            depends_on("patchelf")
        # On x86-64 the build downloads its own SDK.
        depends_on("xpu-sdk", when="target=aarch64:")
        requires("%c,cxx=gcc@8.2:", msg="Paddle 2.1 needs GCC 8.2 or newer")

    @property
    def has_code(self):
        return self.spec.satisfies("+xpu")

    @property
    def _machine(self):
        return self.spec.target.family.name

    def cmake_args(self):
        options = {**COMMON_OPTIONS, **MACHINE_OPTIONS[self._machine]}
        options["PY_VERSION"] = self.spec.variants["python"].value
        options["PYTHON_EXECUTABLE"] = self.prefix.bin.python
        if self.spec.satisfies("^xpu-sdk"):
            options["XPU_SDK_ROOT"] = self.spec["xpu-sdk"].prefix
        return [f"-D{name}={value}" for name, value in sorted(options.items())]

    def setup_build_environment(self, env):
        if self.spec.satisfies("+xpu"):
            # Otherwise the wheel calls itself 0.0.0.
            env.set("PADDLE_VERSION", str(self.version))
        if self.spec.satisfies("^xpu-sdk"):
            env.set("XPU_SDK_ROOT", self.spec["xpu-sdk"].prefix)

    def install(self, spec, prefix):
        # For +xpu this gives the Python, with the packages that the build and the wheel need.
        super().install(spec, prefix)
        if not spec.satisfies("+xpu"):
            return
        self._allow_open_files(OPEN_FILES[self._machine])
        with working_dir("build", create=True):
            which("cmake", required=True)("..", *self.cmake_args())
            make(*MAKE_ARGUMENTS[self._machine])
            (wheel,) = glob.glob("python/dist/*.whl")
            python = Executable(prefix.bin.python)
            python.add_default_env("PIP_BREAK_SYSTEM_PACKAGES", "1")
            python("-m", "pip", "install", "--no-index", "--no-deps", wheel)

    @staticmethod
    def _allow_open_files(count):
        soft, hard = limits.getrlimit(limits.RLIMIT_NOFILE)
        if hard != limits.RLIM_INFINITY and hard < count:
            raise InstallError(f"the link needs {count} open files; raise `ulimit -Hn` from {hard}")
        if soft != limits.RLIM_INFINITY and soft < count:
            limits.setrlimit(limits.RLIMIT_NOFILE, (count, hard))
