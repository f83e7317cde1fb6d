"""The documented FlexFlow install, for real: `bin/test -m builds`. It compiles for an hour.

With STACKYARD_TEST_FOLDER set, a second run finds the installs of the first.
"""

import re
import shutil
import tempfile
from pathlib import Path

import archspec.cpu
import pytest
from spack_support import Spack
from support import CHECKOUT, Node, User, as_user, open_to_all, run, stackyard, write_site

from stackyard.root.layout import Root

pytestmark = pytest.mark.builds
FLEXFLOW = "flexflow+nccl~examples"
HOST = archspec.cpu.host().name
NO_DRIVER = "this node has no NVIDIA driver"


@pytest.fixture(scope="module")
def builder(spack, installs):
    root = installs / "flexflow"
    builder = Spack(spack.program, root / "spack")
    stackyard("mirror", root / "mirror")
    scope = stackyard("toolchain", "flexflow", "--root", root, "--json").json["scope"]
    builder.configure("repos", {"stackyard": str(CHECKOUT)})
    builder.configure("mirrors", {"stackyard": (root / "mirror").as_uri()})
    builder("external", "find", "cmake", "gmake", "zlib", "rdma-core")
    builder("config", "add", "-f", f"{scope}/packages.yaml")
    builder("install", "flexflow+nccl")
    return builder


def prefix(builder, spec):
    return Path(builder("location", "-i", spec).out.strip())


def architectures(builder, library):
    """Those with code: for a file with no kernels, nvcc leaves an empty one of its default."""
    dump = prefix(builder, "cuda") / "bin/cuobjdump"
    listed = set(re.findall(r"sm_\d+", run([dump, "--list-elf", library]).out))
    return {a for a in listed if "STT_FUNC" in run([dump, "-symbols", "-arch", a, library]).out}


@pytest.fixture(scope="module")
def deployed(builder, installs, lmod):
    root = installs / "flexflow"
    site = write_site(root, [{"spec": "flexflow+nccl"}], use_spack=True, module_tool=str(lmod))
    stackyard("deploy", site, "--root", root, env=builder.settings)
    return root


def test_libraries_and_architecture(builder):
    library = prefix(builder, FLEXFLOW) / "lib/libflexflow.so"
    resolved = run(["ldd", library], env={"PATH": "/usr/bin:/bin"}).out
    assert f"libnccl.so.2 => {prefix(builder, 'nccl@2.26')}/lib/" in resolved
    assert "not found" not in resolved
    assert architectures(builder, library) == {"sm_80"}
    assert architectures(builder, prefix(builder, "legion") / "lib/liblegion.so") == {"sm_80"}


@pytest.mark.parametrize(
    ("spec", "evidence"),
    [
        ("legion", "test_daxpy .. PASSED"),
        (FLEXFLOW, "imported flexflow.keras"),
        ("protobuf", "test_round_trip .. PASSED"),
    ],
)
def test_stand_alone_tests(builder, spec, evidence):
    builder("test", "run", "--alias", spec.partition("+")[0], spec)
    assert evidence in builder("test", "results", "--logs", spec.partition("+")[0]).text


def test_module_sets_the_variables_and_reports_the_gpu_run(deployed, tmp_path):
    user = User(deployed, tmp_path / "home", node=Node(cpu=HOST, gpu="NVIDIA A100-PCIE-40GB"))
    user.run("module load apps/flexflow")
    for name in ("FF_HOME", "CUDA_DIR", "CUDNN_DIR", "PROTOBUF_DIR", "LG_RT_DIR"):
        assert Path(user.env[name], "include").is_dir()
    assert user.env["GPU_ARCH"] == "80"
    assert not {"PYTHONPATH", "LD_LIBRARY_PATH"} & set(user.env)
    user.node = Node(cpu=HOST, gpu="Tesla V100-SXM2-16GB")
    assert "built for GPU architecture 80" in user.refused("module load apps/flexflow")
    if not Path("/dev/nvidiactl").exists():
        results = Root(deployed).require_live().results["apps/gcc/flexflow/24.9.1-sm80"]
        outcomes = {result.name: result.outcome for result in results}
        assert outcomes.pop("training on the GPU") == "not checked here"
        assert set(outcomes.values()) == {"passed"}


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this is about nodes with no driver")
def test_both_workflows_as_a_user_without_write_access(deployed, tmp_path):
    settings = {"env": {"STACKYARD_IGNORE_GUARDS": "1"}, "wrapper": as_user(65534)}
    user = User(deployed, open_to_all(tmp_path) / "home", **settings)
    user.home.chmod(0o777)
    user.run("module load apps/flexflow")
    assert "Permission denied" in user.refused("touch $FF_HOME/probe")
    user.run("ffcompile.sh examples/cpp/InceptionV3")
    assert NO_DRIVER in user.run("./InceptionV3 -ll:gpu 1", 1).err
    model = "flexflow_python $FF_HOME/share/flexflow/example.py -ll:py 1 -ll:gpu 1"
    assert NO_DRIVER in user.run(model, 1).err


def test_second_install_comes_from_a_build_cache(builder, tmp_path):
    cache = tmp_path / "cache"
    builder("buildcache", "push", "--unsigned", "--update-index", cache, FLEXFLOW)
    # Binaries move only to a prefix that is no longer than their first.
    with tempfile.TemporaryDirectory() as short:
        second = Spack(builder.program, Path(short))
        for name in ("repos.yaml", "packages.yaml"):
            shutil.copy(builder.folder / name, second.folder)
        second("mirror", "add", "--unsigned", "cache", cache)
        second("install", "--cache-only", "flexflow+nccl")
        home = prefix(second, "flexflow")
        check = [home / "bin/flexflow_python", home / "share/flexflow/import_keras.py"]
        assert "imported flexflow.keras" in run(check).out
        assert str(builder.folder) not in run(["ldd", home / "lib/libflexflow.so"]).out


def test_nccl_from_source_has_only_the_chosen_architecture(builder):
    source = "nccl@2.29.7-1 cuda_arch=80"
    builder("install", source)
    assert architectures(builder, prefix(builder, source) / "lib/libnccl.so") == {"sm_80"}
    builder("test", "run", "--alias", "nccl", source)
    assert "NCCL 22907" in builder("test", "results", "--logs", "nccl").text
