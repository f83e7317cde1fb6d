"""The machine that a site publishes for: the part of a site file that outlives a deploy."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from stackyard.fields import Line, OneOrMore
from stackyard.hardware import NodeType
from stackyard.yaml_input import Record


def _host_pattern(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.*?-]+", value):
        raise ValueError(f"{value!r} is not a host name pattern; the wildcards are * and ?")
    return value


HostPattern = Annotated[str, AfterValidator(_host_pattern)]


class Cluster(Record):
    name: Line = "Stackyard"
    scheduler: Literal["sge", "slurm", "none"] = "none"
    login_nodes: Annotated[tuple[HostPattern, ...], OneOrMore] = ()
    on_login_node: Literal["allow", "warn", "refuse"] = "warn"
    nodes: dict[Line, NodeType] = {}
