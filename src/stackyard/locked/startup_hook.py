"""Runs whenever an application's Python starts, from a .pth file in its site-packages.

It works on Python 2.7 too, and imports only what `site` has already loaded.
"""

import os
import site
import sys

SITE_PACKAGES = os.path.dirname(os.path.abspath(__file__))
PREFIX = os.path.dirname(os.path.dirname(os.path.dirname(SITE_PACKAGES)))
LIBRARY_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
SAVED = "__STACKYARD_SAVED_"
_started = []


def start(imports, thread_variables):
    # A venv makes `site` read the same .pth file twice.
    if _started:
        return
    _started.append(True)
    _restore_private_variables()
    if os.environ.get("STACKYARD_USER_SITE") != "1":
        _drop_user_site()
    _default_threads(LIBRARY_THREAD_VARIABLES + thread_variables)
    if imports:
        sys.meta_path.insert(0, _ImportWatcher(imports))


def _restore_private_variables():
    """The loader has read them by now, and programs started from here must not inherit them."""
    for name in ("LD_PRELOAD", "LD_LIBRARY_PATH"):
        earlier = os.environ.pop(SAVED + name, None)
        if earlier:
            os.environ[name] = earlier
        elif earlier is not None:
            os.environ.pop(name, None)


def _drop_user_site():
    user_site = site.ENABLE_USER_SITE and site.USER_SITE and os.path.abspath(site.USER_SITE)
    site.ENABLE_USER_SITE = False
    if user_site not in sys.path or SITE_PACKAGES not in sys.path:
        return
    # Between the two lies whatever the user's own .pth files added.
    del sys.path[sys.path.index(user_site) : sys.path.index(SITE_PACKAGES)]
    for name, module in list(sys.modules.items()):
        folders = getattr(module, "__dict__", {}).get("__path__") or ()
        if any(folder.startswith(user_site + os.sep) for folder in folders):
            del sys.modules[name]


def _count(name):
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def _read(path):
    try:
        with open(path, "rb") as stream:
            return stream.read().decode("ascii", "ignore")
    except (IOError, OSError):
        return ""


def _allocated_cores():
    """Zero where neither a job nor an affinity mask limits this process."""
    if _count("NHOSTS") > 1:
        host = os.uname()[1].split(".")[0]
        rows = [row.split() for row in _read(os.environ.get("PE_HOSTFILE", "")).splitlines()]
        slots = sum(int(row[1]) for row in rows if len(row) > 1 and row[0].split(".")[0] == host)
    else:
        slots = _count("NSLOTS")
    shares_node = _count("SLURM_STEP_NUM_TASKS") > max(_count("SLURM_STEP_NUM_NODES"), 1)
    slurm = _count("SLURM_CPUS_PER_TASK") or (1 if shares_node else _count("SLURM_CPUS_ON_NODE"))
    if slurm or slots:
        return slurm or slots
    mask = _read("/proc/self/status").partition("Cpus_allowed:")[2].partition("\n")[0]
    allowed = bin(int(mask.strip().replace(",", "") or "0", 16)).count("1")
    return allowed if allowed < os.sysconf("SC_NPROCESSORS_ONLN") else 0


def _default_threads(names):
    # Defaults inherited from another process, say through `qsub -V`, are not the user's choice.
    for setting in os.environ.pop("__STACKYARD_THREADS", "").split():
        name, _, value = setting.partition("=")
        if os.environ.get(name) == value:
            del os.environ[name]
    cores = _allocated_cores()
    unset = [name for name in names if not os.environ.get(name)]
    if cores and unset:
        os.environ.update((name, str(cores)) for name in unset)
        os.environ["__STACKYARD_THREADS"] = " ".join("%s=%d" % (name, cores) for name in unset)


def _guard():
    """Prefer the loaded module's guard, which knows the site's node types and login nodes."""
    guard = os.path.join(PREFIX, "libexec", "guard.sh")
    for name, folder in os.environ.items():
        if not name.startswith("__STACKYARD_START_"):
            continue
        if os.path.realpath(os.path.join(folder, "prefix")) == os.path.realpath(PREFIX):
            guard = os.path.join(folder, "guard.sh")
    import subprocess

    if subprocess.call(["/bin/sh", guard]):
        raise SystemExit(1)
    # Workers that this process starts need not repeat a warning.
    os.environ["__STACKYARD_WARNED"] = os.uname()[1]


class _ImportWatcher(object):
    """Guards the application's first import, and lets its startup.py adjust it afterwards."""

    def __init__(self, names):
        self.pending = set(names)

    def _load(self, name, load):
        _guard()
        self.pending.discard(name)
        load()
        if os.path.exists(os.path.join(SITE_PACKAGES, "_stackyard_application.py")):
            import _stackyard_application

            _stackyard_application.after_import(sys.modules[name])
        return sys.modules[name]

    if sys.version_info[0] == 2:

        def find_module(self, name, path=None):
            return self if name in self.pending else None

        def load_module(self, name):
            return self._load(name, lambda: __import__(name))

    else:

        def find_spec(self, name, path=None, target=None):
            if name not in self.pending:
                return None
            from importlib.machinery import PathFinder

            spec = PathFinder.find_spec(name, path)
            if spec and spec.loader:
                run = spec.loader.exec_module
                spec.loader.exec_module = lambda module: self._load(name, lambda: run(module))
            return spec
