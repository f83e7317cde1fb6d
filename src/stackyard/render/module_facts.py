"""What a modulefile tells the runtime, as plain data that Lua and Tcl share."""

import calendar
from collections.abc import Sequence

from stackyard.base.hashing import digest
from stackyard.model.cluster import Cluster
from stackyard.model.guard import guard_for
from stackyard.model.module import Module
from stackyard.model.permissions import group_id
from stackyard.render.literals import Rows

Facts = dict[str, object]


def module_facts(name: str, builds: Sequence[Module], cluster: Cluster) -> Facts:
    slots = sorted({slot for build in builds for slot in build.slots})
    facts = _identity(name) | {"slots": {slot: digest(slot) for slot in slots}}
    if [build.name for build in builds] == [name]:
        return facts | _build_facts(builds[0], cluster)
    choices = ({"build": build.name} | _build_facts(build, cluster) for build in builds)
    return facts | {"builds": Rows(choices)}


def unavailable_facts(name: str, reason: str) -> Facts:
    return _identity(name) | {"refusal": reason}


def _identity(name: str) -> Facts:
    """The digests name variables in shells that are already loaded, so they must not change."""
    return {"name": name, "id": digest(name)}


def _build_facts(module: Module, cluster: Cluster) -> Facts:
    facts: Facts = {}
    if module.needs and (guard := guard_for(module.needs, cluster)).probes:
        facts["needs"] = Rows({"probe": probe.name, **probe.facts} for probe in guard.probes)
        facts["advice"] = guard.advice
    if module.deprecated:
        facts["deprecated"] = module.deprecated
    if module.retires:
        facts["retires"] = calendar.timegm(module.retires.timetuple())
    if module.group:
        terms = module.restrictions
        facts["group"] = {"name": module.group, "id": group_id(module.group), "terms": terms}
    return facts | {"changes": _changes(module)}


def _changes(module: Module) -> Rows:
    environment = module.environment
    return Rows(
        [
            *(("load", other) for other in (*module.loads_existing, *module.loads)),
            # Our own variables have no earlier value to keep, and keeping one takes time.
            *(
                ("mark" if variable.startswith("__STACKYARD_") else "set", variable, value)
                for variable, value in environment.variables.items()
            ),
            # Before the prepends, while the lists that Lmod has to parse are still short.
            *(("append", key, *paths) for key, paths in environment.append.items()),
            *(("prepend", key, *paths) for key, paths in environment.prepend.items()),
        ]
    )
