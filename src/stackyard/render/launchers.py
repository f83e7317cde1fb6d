"""The start-time guard, and the scripts that stand in front of a module's programs."""

import json
from functools import cache

from stackyard import store
from stackyard.cluster import Cluster
from stackyard.guard import guard_for
from stackyard.hardware import Needs
from stackyard.module import Launchers, Module
from stackyard.paths import PACKAGE
from stackyard.render import render


def render_guard(module: Module, cluster: Cluster) -> str:
    watches_login = module.compute and cluster.on_login_node != "allow"
    return render(
        "guard.sh",
        name=module.name,
        guard=guard_for(module.needs, cluster),
        login_nodes=cluster.login_nodes if watches_login else (),
        refuse_on_login=cluster.on_login_node == "refuse",
    )


def render_bare_guard(name: str, needs: Needs) -> str:
    """For use without a module. Accelerators are left to the application's own fallback."""
    guard = guard_for(needs.model_copy(update={"gpu": None, "card": None}), Cluster())
    return render("guard.sh", name=name, guard=guard, login_nodes=())


def render_launcher(module: Module, program: str) -> str:
    return render("launcher.sh", module=module, program=program)


def launcher_digest(module: Module, launchers: Launchers, cluster: Cluster) -> str:
    """From all that shapes the folder, because rendering it would slow each deploy down."""
    site = cluster.model_dump_json(include={"login_nodes", "on_login_node", "nodes"})
    own = module.model_dump_json(include={"name", "prefix", "needs", "compute"})
    private = json.dumps(module.environment.private)
    return store.digest(_guard_code(), site, own, private, " ".join(launchers.wrapped))


@cache
def _guard_code() -> str:
    sources = ["guard.py", "gpus.py", "hardware.py", "launchers.py", "render/launchers.py"]
    sources += ["render/templates/guard.sh.j2", "render/templates/launcher.sh.j2"]
    return store.digest(*((PACKAGE / name).read_bytes() for name in sources))
