import os
import shlex

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import *
from spack.pkg.stackyard.legion import (
    BLACKWELL,
    FOR_FLEXFLOW,
    GASNET_CONDUITS,
    MAX_RETURN_SIZE,
    FlexflowRelease,
    refuse_unfit_hosts,
)
from spack.pkg.stackyard.stackyard_installer import NVIDIA_DEVICE, recipe_data, run_checks

CUDA_ARCHITECTURES = ("60", "61", "70", "75", "80", "86", "89", "90", *BLACKWELL)
MAX_DIMENSIONS = 5  # Conv2D needs five.
# Upstream's FF_BUILD_ALL_EXAMPLES would add the serving programs, which need the tokenizer.
EXAMPLES = ("ALEXNET", "INCEPTION", "RESNET", "TRANSFORMER")


class Flexflow(CMakePackage):
    """A deep-learning framework that searches for fast ways to train in parallel."""

    homepage = recipe_data("flexflow", "app.yaml")["homepage"]
    url = FlexflowRelease.url

    license("Apache-2.0")

    version(FlexflowRelease.source["version"], sha256=FlexflowRelease.source["sha256"])

    variant("cuda_arch", default="80", values=CUDA_ARCHITECTURES, description="GPU architecture")
    variant("nccl", default=True, description="Synchronise parameters through NCCL")
    variant("python", default=True, description="Build the Keras interface and flexflow_python")
    variant("examples", default=False, description="Build the C++ example models")
    variant("protobuf", default=True, description="Build the tool that converts substitutions")
    variant(
        "network",
        default="none",
        values=("none", "gasnet", "ucx"),
        description="How Legion reaches other nodes",
    )
    variant(
        "conduit",
        default="ibv",
        values=GASNET_CONDUITS,
        description="GASNet's transport",
        when="network=gasnet",
    )

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:3", type="build")
    depends_on("cuda")
    depends_on("cudnn@8:")
    depends_on("legion +cuda +shared")
    # ffcompile.sh needs it too.
    depends_on("nvcc-glibc-fix", type=("build", "run"))
    depends_on("nccl", when="+nccl")
    depends_on("protobuf", when="+protobuf")
    depends_on("mpi", when="network=ucx", type="run")

    for architecture in CUDA_ARCHITECTURES:
        depends_on(f"legion cuda_arch={architecture}", when=f"cuda_arch={architecture}")
        depends_on(f"nccl cuda_arch={architecture}", when=f"+nccl cuda_arch={architecture}")
    for network in ("none", "gasnet", "ucx"):
        depends_on(f"legion network={network}", when=f"network={network}")
    for conduit in GASNET_CONDUITS:
        depends_on(f"legion conduit={conduit}", when=f"network=gasnet conduit={conduit}")

    with when("+python"):
        depends_on("legion +interpreter")
        depends_on("python@3.8:", type=("build", "link", "run"))
        with default_args(type="run"):
            depends_on("py-cffi")
            depends_on("py-keras-preprocessing")
            depends_on("py-numpy@:1")
            depends_on("py-pillow")
            depends_on("py-requests")

    requires(
        f"^legion{FOR_FLEXFLOW} max_dims={MAX_DIMENSIONS}",
        msg=f"FlexFlow compiles only against legion{FOR_FLEXFLOW} max_dims={MAX_DIMENSIONS}",
    )
    requires("^cuda@11.8:12.8", msg="FlexFlow's Legion compiles only with CUDA 11.8 to 12.8")
    conflicts(
        "+nccl ^nccl@:2.22 ^cuda@12:",
        msg="with CUDA 12, FlexFlow needs NCCL 2.23 or newer, and would build its bundled copy",
    )
    conflicts("+protobuf ^protobuf@3.22:", msg="the substitution tool does not link Abseil")
    refuse_unfit_hosts()

    patch("no-tokenizer.patch")
    patch("no-bundled-nccl.patch")
    patch("explain-missing-driver.patch")
    patch("install-for-clients.patch")
    patch("python-in-prefix.patch")
    patch("compile-faster.patch")

    sanity_check_is_file = ["lib/libflexflow.so", "include/flexflow/model.h", "bin/ffcompile.sh"]

    @property
    def _gencode(self):
        architecture = self.spec.variants["cuda_arch"].value
        return f"-gencode=arch=compute_{architecture},code=sm_{architecture}"

    def cmake_args(self):
        spec = self.spec
        options = {
            # Without it, an active conda environment becomes the install prefix.
            "INSTALL_DIR": self.prefix,
            "CUDA_PATH": spec["cuda"].prefix,
            "CUDA_NVCC_FLAGS": self._gencode,
            "CUDNN_PATH": spec["cudnn"].prefix,
            "FF_CUDA_ARCH": spec.variants["cuda_arch"].value,
            "FF_MAX_DIM": MAX_DIMENSIONS,
            "FF_USE_EXTERNAL_LEGION": True,
            "LEGION_ROOT": spec["legion"].prefix,
            "LEGION_MAX_RETURN_SIZE": MAX_RETURN_SIZE,
            "FF_USE_NCCL": spec.satisfies("+nccl"),
            "FF_USE_PREBUILT_LEGION": False,
            "FF_USE_PREBUILT_NCCL": False,
            # Upstream would install into the interpreter's prefix; install_python does it instead.
            "FF_USE_PYTHON": False,
            "FF_BUILD_SUBSTITUTION_TOOL": spec.satisfies("+protobuf"),
            "FETCHCONTENT_FULLY_DISCONNECTED": True,
            "FETCHCONTENT_SOURCE_DIR_JSON": join_path(self.stage.source_path, "deps", "json"),
        }
        if spec.satisfies("+nccl"):
            options["NCCL_PATH"] = spec["nccl"].prefix
        options.update({f"FF_BUILD_{name}": spec.satisfies("+examples") for name in EXAMPLES})
        return [self.define(name, value) for name, value in options.items()]

    @run_after("install")
    def install_user_files(self):
        prefix, here = self.prefix, os.path.dirname(__file__)
        mkdirp(prefix.bin)
        install_tree("examples", prefix.examples)
        install_tree("substitutions", prefix.substitutions)
        install_tree(join_path(here, "share"), prefix.share.flexflow)
        install("src/runtime/cpp_driver.cc", prefix.share.flexflow)
        programs, settings = ["ffcompile.sh"], self._compiler_settings()
        if self.spec.satisfies("+python"):
            programs.append("flexflow_python")
            settings.update(self.install_python())
        for program in programs:
            install(join_path(here, "bin", program), prefix.bin)
            set_executable(join_path(prefix.bin, program))
        with open(join_path(prefix.share.flexflow, "settings.sh"), "w") as stream:
            for name, value in settings.items():
                if isinstance(value, list):
                    stream.write(f"{name}=({' '.join(map(shlex.quote, value))})\n")
                else:
                    stream.write(f"{name}={shlex.quote(value)}\n")

    def _compiler_settings(self):
        """What ffcompile.sh needs in order to compile as the library was compiled."""
        spec = self.spec
        with_nccl = ["nccl"] if spec.satisfies("+nccl") else []
        prefixes = [self.prefix, *(spec[n].prefix for n in ["legion", "cudnn", *with_nccl, "cuda"])]
        headers = [prefix.include for prefix in prefixes] + [spec["legion"].prefix.include.mappers]
        headers.append(spec["nvcc-glibc-fix"].prefix.include)
        folders = [f for p in prefixes for f in (p.lib, p.lib64) if os.path.isdir(f)]
        defines = ["FF_USE_CUDA", "USE_CUDA", f"MAX_TENSOR_DIM={MAX_DIMENSIONS}"]
        defines += ["FF_USE_NCCL"] if with_nccl else []
        libraries = ["flexflow", "legion", "realm", "cudnn", "cublas", "curand", "cudart", "dl"]
        return {
            "cxx": self["cxx"].cxx,
            "nvcc": spec["cuda"].prefix.bin.nvcc,
            "gencode": self._gencode,
            "compile_flags": ["-std=c++17"]
            + [f"-D{define}" for define in defines]
            + [f"-I{folder}" for folder in headers],
            "link_flags": ["-rdynamic", "-pthread"]
            + [flag for folder in folders for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
            + [f"-l{library}" for library in libraries + with_nccl],
        }

    def install_python(self):
        """Returns what flexflow_python needs in order to start."""
        spec, python = self.spec, self.spec["python"].command
        site_packages = f"python{spec['python'].version.up_to(2)}/site-packages"
        package = join_path(self.prefix.lib, site_packages, "flexflow")
        install_tree("python/flexflow", package)
        python("python/flexflow_cffi_build.py", "--ffhome-dir=.", f"--output-dir={package}/core")
        python("-m", "compileall", "-q", package)
        dependencies = [
            item for item in spec.traverse(deptype=("link", "run")) if not item.external
        ]
        dependencies += [item for item in spec.traverse(deptype="run") if item.name[:3] == "py-"]
        folders = [
            join_path(d.prefix, lib, site_packages)
            for d in dependencies
            for lib in ("lib", "lib64")
        ]
        return {
            "python": python.path,
            "python_library": spec["python"].libs[0],
            "python_path": ":".join(dedupe(filter(os.path.isdir, folders))),
            "legion_python": spec["legion"].prefix.bin.legion_python,
        }

    def setup_run_environment(self, env):
        spec = self.spec
        env.set("FF_HOME", self.prefix)
        env.set("CUDA_DIR", spec["cuda"].prefix)
        env.set("CUDNN_DIR", spec["cudnn"].prefix)
        env.set("LG_RT_DIR", spec["legion"].prefix)
        env.set("GPU_ARCH", spec.variants["cuda_arch"].value)
        if spec.satisfies("+protobuf"):
            env.set("PROTOBUF_DIR", spec["protobuf"].prefix)

    def test_checks(self):
        """run the checks that `stackyard deploy` runs"""
        run_checks(self, NVIDIA_DEVICE)
