"""`stackyard doctor`, run from a user's shell."""

import sys

from support import Node, stackyard

DOCTOR = f"{sys.executable} -I -m stackyard doctor"


def test_fit_node(researcher):
    report = researcher.run(f"{DOCTOR} apps/tensorflow/1.11.0").out
    assert "(build apps/gcc/tensorflow/1.11.0-py36-cpu) will work here" in report
    assert "module load apps/tensorflow/1.11.0" in report


def test_unfit_node_gets_the_cause_and_the_flag(researcher):
    researcher.run("module load apps/tensorflow/1.11.0")
    researcher.node = Node(cpu="westmere")
    report = researcher.run(f"{DOCTOR} apps/tensorflow --json", status=1).json
    assert (report["module"], report["works"]) == ("apps/tensorflow/1.11.0", False)
    problems = [finding["text"] for finding in report["findings"] if finding["level"] == "problem"]
    assert problems[0] == "the CPU lacks avx"
    assert "-l sandybridge" in problems[1]


def test_trouble_in_the_shell(researcher):
    (researcher.home / "python").symlink_to(sys.executable)
    researcher.run("module load apps/tensorflow")
    report = researcher.run(
        f"PATH=$HOME:$PATH PYTHONPATH=/x {DOCTOR} apps/tensorflow", status=1
    ).out
    assert f"`python` is {researcher.home}/python" in report
    assert "PYTHONPATH" in report


def test_shell_without_the_site_and_unknown_names(csf):
    bare = {"MODULEPATH": "", "XDG_DATA_HOME": str(csf / "nothing")}
    assert "give --root" in stackyard("doctor", "apps/tensorflow", env=bare, status=2).err
    assert (
        "init.sh" in stackyard("doctor", "apps/tensorflow", "--root", csf, env=bare, status=1).out
    )
    assert "did you mean" in stackyard("doctor", "apps/tensorflw", "--root", csf, status=2).err
