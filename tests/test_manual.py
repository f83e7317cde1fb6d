"""The commands that the manual shows, run as they are written, in a fresh clone."""

import os
import re
import shutil
import sys

import pytest
from support import CHECKOUT, PRODUCT, User, copy_of_checkout, deploy_offline, run, share_installs

from stackyard.cli.main import commands
from stackyard.routes.router import read_site


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.M | re.S)


@pytest.fixture
def clone(tmp_path):
    clone = copy_of_checkout(tmp_path / "clone")
    # This run's own libraries. test_air_gap.py has a clone install its own.
    shutil.copytree(
        sys.prefix,
        clone / ".venv",
        symlinks=True,
        copy_function=os.symlink,
        ignore=shutil.ignore_patterns("stackyard.pth"),
    )
    return clone


def follow(script, clone, **variables):
    environment = os.environ | {"PATH": "/usr/bin:/bin", "SPACK_ROOT": ""} | variables
    return run(["bash", "-ec", script], cwd=clone, env=environment).out


def test_readme(clone, csf):
    share_installs(csf, clone / "root")
    deploy, use, _ = blocks("README.md", "sh")
    # Its second command is this very test run.
    output = follow(deploy.replace("bin/test", "bin/test --version") + use, clone)
    assert output.count(PRODUCT) == 2


@pytest.mark.large
def test_readme_with_spack(clone, spack, tmp_path):
    """FlexFlow's hour is in test_flexflow_build.py."""
    fresh = type(spack)(spack.program, tmp_path / "spack")
    script = blocks("README.md", "sh")[2].replace("install flexflow", "spec flexflow")
    output = follow(script, clone, PATH=os.environ["PATH"], **fresh.settings)
    assert "Successfully installed tensorflow" in output


def test_administrators_page(clone, csf, tmp_path):
    root = share_installs(csf, tmp_path / "apps")
    output = follow("".join(blocks("docs/administrators.md", "sh")), clone, ROOT=str(root))
    assert "Published the earlier modules as generation 4" in output
    assert "CycloneDX" in (tmp_path / "apps-sbom.json").read_text()
    shutil.rmtree(tmp_path / "apps-mirror")


@pytest.mark.parametrize("page", ["docs/administrators.md", "docs/site-file.md"])
def test_site_files_in_the_manual_are_valid(page, tmp_path):
    for text in (block for block in blocks(page, "yaml") if "modules:" in block):
        (tmp_path / "site.yaml").write_text(text)
        assert read_site(tmp_path / "site.yaml").entries


def test_every_command_and_option_is_in_the_manual():
    manual = "".join((CHECKOUT / f"docs/{page}.md").read_text() for page in ("commands", "users"))
    for name, command in commands.commands.items():
        assert f"`{name}" in manual
        for option in (word for parameter in command.params for word in parameter.opts):
            assert (
                not option.startswith("--") or option.replace("--checks", "--no-checks") in manual
            )


def test_application_added_by_the_guide_passes_its_check(tmp_path):
    assert "passed: gradient" in deploy_offline(tmp_path, ["jax"]).out
    user = User(tmp_path, tmp_path / "home")
    assert "[2.0, 4.0, 6.0]" in user.run("module load apps/jax; python $JAX_DIR/share/*/*.py").out
