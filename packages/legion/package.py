import os

from spack_repo.builtin.build_systems.python import PythonPackage
from spack_repo.builtin.packages.legion.package import Legion as BuiltinLegion

from spack.package import *
from spack.pkg.stackyard.stackyard_installer import recipe_data

# It sorts below 24.06.0, so no spec that is written for builtin ever picks it.
FLEXFLOW_VERSION = "24.06-flexflow"
FOR_FLEXFLOW = f"@={FLEXFLOW_VERSION}"
GASNET_CONDUITS = ("ibv", "udp", "mpi", "ucx")
# FlexFlow returns its whole task graph from one task.
MAX_RETURN_SIZE = 262144


class FlexflowRelease:
    """FlexFlow's source release, at the address that Spack uses for any Python source release."""

    source = recipe_data("flexflow", "sources.yaml")["sources"][0]
    pypi = source["index"]
    url = vars(PythonPackage)["url"]


class Legion(BuiltinLegion):
    """A data-centric runtime for parallel programs on distributed, heterogeneous machines.

    Adds to builtin the copy of Legion 24.06 that FlexFlow ships with, as an install of its own."""

    version(FLEXFLOW_VERSION, sha256=FlexflowRelease.source["sha256"], url=FlexflowRelease.url)

    with when(FOR_FLEXFLOW):
        variant(
            "interpreter",
            default=False,
            description="Build legion_python, without the complex reductions that +python brings",
        )

        requires("+shared", when="+interpreter", msg="legion_python loads Legion as a library")
        requires("+libdl", when="+cuda", msg="the driver is opened when a program starts")
        conflicts("+cuda_hijack", msg="the hijack cannot work with a driver that is opened late")
        conflicts("max_dims=1", msg="Legion 24.06 does not compile with one dimension")
        conflicts("conduit=aries", msg="Spack's GASNet has no Aries conduit")
        conflicts("conduit=ofi-slingshot11", msg="this needs the GASNet that Legion downloads")

        depends_on("cmake@3.22:3", type="build")
        # The UCX back end starts its processes through MPI.
        depends_on("mpi", when="network=ucx")
        depends_on("ucx@1.14:", when="network=ucx")
        for conduit in GASNET_CONDUITS:
            depends_on(
                f"gasnet conduits={conduit} cflags=-fPIC cxxflags=-fPIC",
                when=f"network=gasnet conduit={conduit}",
            )
        with when("+interpreter"):
            depends_on("python@3.8: +shared", type=("build", "link", "run"))
            depends_on("py-cffi", type=("build", "run"))
            depends_on("py-pip", type="build")
            depends_on("py-setuptools", type="build")
            depends_on("py-wheel", type="build")

        patch("load-driver-on-demand.patch")
        patch("skip-unused-parts.patch", when="+interpreter ~bindings")

    def __init__(self, spec):
        super().__init__(spec)
        if spec.satisfies(FOR_FLEXFLOW):
            # Builtin would clone an unpinned branch that downloads GASNet while building.
            self.resources = {}

    def patch(self):
        if not self.spec.satisfies(FOR_FLEXFLOW):
            super().patch()
            return
        # Make Legion the top of the source tree, where builtin's methods expect it.
        shipped = os.listdir(".")
        mkdirp(".flexflow")
        for name in shipped:
            os.rename(name, join_path(".flexflow", name))
        for name in os.listdir(".flexflow/deps/legion"):
            os.rename(join_path(".flexflow/deps/legion", name), name)
        # In the header, the limit is the same for Legion and for all that is compiled against it.
        filter_file(
            "#define LEGION_MAX_RETURN_SIZE +32768",
            f"#define LEGION_MAX_RETURN_SIZE {MAX_RETURN_SIZE}",
            "runtime/legion/legion_config.h",
        )

    def cmake_args(self):
        spec = self.spec
        arguments = super().cmake_args()
        if not spec.satisfies(FOR_FLEXFLOW):
            return arguments

        options = {}
        if spec.satisfies("+cuda"):
            options["CMAKE_CUDA_COMPILER"] = spec["cuda"].prefix.bin.nvcc
            options["CUDAToolkit_ROOT"] = spec["cuda"].prefix
            options["Legion_CUDA_DYNAMIC_LOAD"] = True
        if spec.satisfies("+interpreter"):
            options["Legion_USE_Python"] = options["Legion_BUILD_BINDINGS"] = True
            options["Python3_EXECUTABLE"] = spec["python"].command.path
            options["Legion_PYTHON_EXTRA_INSTALL_ARGS"] = "--no-build-isolation --no-index"
        if spec.satisfies("network=gasnet gasnet_root=none"):
            options["Legion_EMBED_GASNet"] = False
            options["GASNet_ROOT_DIR"] = spec["gasnet"].prefix
        # CMake takes the last value of an option.
        return arguments + [self.define(name, value) for name, value in options.items()]

    @run_after("install", when=FOR_FLEXFLOW)
    def install_example(self):
        mkdirp(self.prefix.share.Legion.examples)
        install("tutorial/06_privileges/privileges.cc", self.prefix.share.Legion.examples)

    def test_daxpy(self):
        """build Legion's daxpy tutorial and check its result on the CPU"""
        if not self.spec.satisfies(f"{FOR_FLEXFLOW} +shared"):
            raise SkipTest("the tutorial is installed only with FlexFlow's shared Legion")
        folders = [self.prefix.lib, self.prefix.lib64]
        headers = [self.prefix.include, self.prefix.include.mappers]
        if self.spec.satisfies("+cuda"):
            headers.append(self.spec["cuda"].prefix.include)
        which("c++", required=True)(
            "-std=c++17",
            join_path(self.prefix.share.Legion.examples, "privileges.cc"),
            *(f"-I{folder}" for folder in headers),
            *(f"-L{folder}" for folder in folders),
            *(f"-Wl,-rpath,{folder}" for folder in folders),
            "-llegion",
            "-lrealm",
            "-odaxpy",
        )
        check_outputs(["SUCCESS!"], Executable("./daxpy")(output=str, error=str))

    def test_gpu_processor(self):
        """run the daxpy tutorial with a GPU processor in the machine"""
        if not self.spec.satisfies("+cuda") or not os.path.exists("/dev/nvidiactl"):
            raise SkipTest("this needs +cuda and a GPU, and this node or build has none")
        self.test_daxpy()
        output = Executable("./daxpy")("-ll:gpu", "1", output=str, error=str)
        check_outputs(["SUCCESS!"], output)
