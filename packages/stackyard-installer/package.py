import base64
import glob
import hashlib
import os
import shutil
import subprocess
import sys

from spack_repo.builtin.build_systems.generic import Package

from spack.package import *
from spack.util import spack_yaml

RECIPES = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
COLLECTION = os.path.dirname(RECIPES)
# The folder to import stackyard from: src/ in a checkout, site-packages in an installed copy.
SOURCE = os.path.join(COLLECTION, "src")
if not os.path.isdir(SOURCE):
    SOURCE = os.path.dirname(os.path.dirname(COLLECTION))
REQUIREMENTS = os.path.join(COLLECTION, "requirements.txt")


def recipe_data(package, filename):
    """A data file of packages/<package>/, which the stackyard tool reads too."""
    with open(os.path.join(RECIPES, package, filename), encoding="utf-8") as stream:
        return spack_yaml.load(stream)


def _as_list(value):
    return [value] if isinstance(value, str) else list(value)


def _expand(text, package):
    return text.replace("{prefix}", package.prefix).replace("{version}", str(package.version))


def run_checks(package, for_gpu):
    """The checks in a package's app.yaml, as parts of a stand-alone test."""
    shell = which("bash", required=True)
    shell.add_default_env("PATH", os.pathsep.join([package.prefix.bin, os.environ["PATH"]]))
    for check in recipe_data(package.name, "app.yaml")["checks"]:
        if "when" in check and not package.spec.satisfies(check["when"]):
            continue
        name = check.get("name", "check")
        with test_part(package, f"test_checks_{'_'.join(name.split())}", purpose=name):
            if for_gpu and check.get("needs_gpu", True) and not os.path.exists("/dev/nvidiactl"):
                raise SkipTest("this needs a GPU, and this node has none")
            command = _expand(check["run"], package)
            output = shell("-e", "-o", "pipefail", "-c", command, output=str, error=str)
            print(output)
            for expected in _as_list(check.get("expect", [])):
                if "".join(_expand(expected, package).split()) not in "".join(output.split()):
                    raise InstallError(f"the check did not print {expected}")


def _hash_with_files(base_hash, paths):
    """Spack hashes only package.py, so a changed lock would otherwise keep its old prefix."""
    total = hashlib.sha256(base_hash.encode())
    for path in sorted(filter(os.path.isfile, paths)):
        with open(path, "rb") as stream:
            total.update(stream.read())
    return base64.b32encode(total.digest()).decode().lower()


class StackyardInstaller(Package):
    """The hash-pinned libraries that Stackyard's installer needs, in a venv of their own.

    The locked recipes build with it, so they need no earlier `pip install`."""

    homepage = "https://spack.io"
    has_code = False

    license("MIT")

    version("1")

    def content_hash(self, content=None):
        return _hash_with_files(super().content_hash(content), [REQUIREMENTS])

    def install(self, spec, prefix):
        Executable(self._recent_python())("-m", "venv", prefix)
        pip_install = ["-m", "pip", "install", "--require-hashes", "--only-binary", ":all:"]
        Executable(prefix.bin.python)(*pip_install, "-r", REQUIREMENTS)

    @staticmethod
    def _recent_python():
        probe = "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"
        names = ["python3"] + [f"python3.{minor}" for minor in range(11, 16)]
        for python in filter(None, [sys.executable, *map(shutil.which, names)]):
            if subprocess.call([python, "-c", probe], stderr=subprocess.DEVNULL) == 0:
                return python
        raise InstallError("the installer needs Python 3.11 or newer, with venv, on PATH")


def locked_builds(package):
    """Directives for the builds in app.yaml. Call it in the body of a LockedPackage."""
    data = recipe_data(package, "app.yaml")
    flavours = data.get("flavours", {})
    # A build that needs the administrator's own wheel is installed by `stackyard deploy`.
    builds = [build for build in data["builds"] if "supplied" not in build]
    switches = {name: item["variant"] for name, item in flavours.items() if "variant" in item}
    pythons = sorted({build["python"] for build in builds if "python" in build}, key=Version)

    depends_on("stackyard-installer", type="build")
    requires("platform=linux", msg="the locks hold Linux builds only")

    for name, switch in switches.items():
        variant(switch, default=False, description=flavours[name]["description"])
    if pythons:
        variant("python", default=pythons[-1], values=pythons[::-1], description="Python release")
    for python in pythons:
        depends_on(f"conda-python@{python}", type=("build", "run"), when=f"python={python}")

    choices = {}
    for build in sorted(builds, key=lambda build: Version(build["version"]), reverse=True):
        settings = "".join(
            ("+" if name == build.get("flavour") else "~") + switch
            for name, switch in switches.items()
        )
        settings += f" python={build['python']}" if pythons else ""
        for machine in _as_list(build.get("machines", "x86_64")):
            choices.setdefault(build["version"], []).append(f"{settings} target={machine}:".strip())
        for library in _as_list(build.get("depends", [])):
            depends_on(library, when=f"@={build['version']} {settings}")
    for number, allowed in choices.items():
        version(number)
        message = f"{package} {number} is locked only for: {'; '.join(allowed)}"
        requires(*allowed, policy="any_of", when=f"@={number}", msg=message)


class LockedPackage(Package):
    """An application that is installed from a lock, as its app.yaml describes."""

    has_code = False
    # Prebuilt binaries find their libraries by their own means.
    unresolved_libraries = ["*"]

    @property
    def _application(self):
        return recipe_data(self.name, "app.yaml")

    def content_hash(self, content=None):
        patterns = [f"locks/{self.version}[-.]*", "share/*", "startup.py"]
        paths = [os.path.join(RECIPES, self.name, pattern) for pattern in patterns]
        paths.append(os.path.join(SOURCE, "stackyard", "locked", "startup_hook.py"))
        files = [match for pattern in paths for match in glob.glob(pattern)]
        return _hash_with_files(super().content_hash(content), files)

    def install(self, spec, prefix):
        flavours = self._application.get("flavours", {}).values()
        names = [flavour["variant"] for flavour in flavours if "variant" in flavour]
        interpreter = []
        if "python" in spec.variants:
            names.append("python")
            interpreter.append(spec["conda-python"].prefix)
        build = " ".join([f"{self.name}@={self.version}", *(str(spec.variants[n]) for n in names)])
        python = Executable(spec["stackyard-installer"].prefix.bin.python)
        python.add_default_env("PYTHONPATH", SOURCE)
        python("-m", "stackyard.locked", build, prefix, *interpreter)

    def setup_run_environment(self, env):
        for name, value in self._application.get("env", {}).items():
            env.set(name, _expand(value, self))

    def test_checks(self):
        """run the checks that `stackyard deploy` runs"""
        run_checks(self, for_gpu=self.spec.satisfies("+cuda"))
