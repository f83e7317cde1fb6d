"""What real Spack makes of our recipes' variants and constraints. Nothing is built."""

import json
import os
import shutil

import pytest
from spack_support import Spack
from support import CHECKOUT

LEGION = "24.06-flexflow"
MATRIX = {
    "flexflow+nccl": {
        "flexflow": {"build_type": ["Release"], "cuda_arch": ["80"]},
        "legion": {"version": LEGION, "cuda_arch": ["80"], "max_dims": ["5"], "downloads": []},
        "nccl": {"cuda_arch": ["80"], "namespace": "stackyard"},
        "protobuf": {"version": "3.21.12", "downloads": []},
    },
    "flexflow+nccl+examples cuda_arch=90 network=ucx": {
        "legion": {"cuda_arch": ["90"], "network": ["ucx"]},
        "nccl": {"cuda_arch": ["90"]},
        "ucx": {},
    },
    "flexflow~nccl~python~protobuf network=gasnet conduit=udp": {
        "legion": {"conduit": ["udp"], "interpreter": ["False"], "downloads": []},
        "gasnet": {"conduits": ["smp", "udp"]},
        "nccl": None,
        "protobuf": None,
    },
}
BUILTIN = {
    "legion@24.06.0+python+bindings+shared": {"legion": {"version": "24.06.0"}},
    "nccl@2.22.3-1 cuda_arch=70": {"nccl": {"version": "2.22.3-1"}},
    "protobuf@3.20.3": {"protobuf": {"version": "3.20.3"}},
}
REFUSALS = {
    "flexflow ^legion@24.06.0": "legion@=24.06-flexflow",
    "flexflow~python ^legion max_dims=3": "max_dims=5",
    "flexflow+nccl ^nccl@2.22.3-1": "needs NCCL 2.23 or newer",
    "flexflow~python ^cuda@13": "CUDA 11.8 to 12.8",
    "tensorflow@1.11.0 python=2.7": "is locked only for",
}
# Set STACKYARD_NEWER_SPACK to a second Spack's program to try the matrix there too.
NEWER = shutil.which(os.environ.get("STACKYARD_NEWER_SPACK", "spack-new"))


def solve(spack, specs):
    answers = spack.folder / "answers.json"
    spack("python", CHECKOUT / "tests/in_spack_solve.py", answers, *specs)
    return json.loads(answers.read_text())


def assert_solved(answer, expected):
    assert "error" not in answer, answer["error"]
    for package, facts in expected.items():
        assert (package in answer) == (facts is not None), package
        assert {key: answer[package][key] for key in facts or {}} == (facts or {})


@pytest.fixture(scope="module")
def answers(spack):
    return solve(spack, [*MATRIX, *BUILTIN, *REFUSALS])


@pytest.mark.parametrize("spec", MATRIX | BUILTIN)
def test_spec_is_solved(answers, spec):
    assert_solved(answers[spec], (MATRIX | BUILTIN)[spec])


@pytest.mark.parametrize("spec", REFUSALS)
def test_unfit_choice_is_refused_with_the_reason(answers, spec):
    assert REFUSALS[spec] in answers[spec]["error"]


def test_other_protobuf_releases_keep_builtins_patch(answers):
    assert answers["protobuf@3.20.3"]["protobuf"]["downloads"]


@pytest.mark.skipif(not NEWER, reason="no newer Spack; see STACKYARD_NEWER_SPACK")
def test_newer_spack_solves_the_matrix(tmp_path):
    newer = Spack(NEWER, tmp_path)
    newer("repo", "add", CHECKOUT)
    for spec, answer in solve(newer, [*MATRIX, "tensorflow@1.11.0~cuda python=3.6"]).items():
        assert_solved(answer, MATRIX.get(spec, {"conda-python": {"version": "3.6.15"}}))
