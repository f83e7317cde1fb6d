"""What one job asks for, in terms that every scheduler shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    """A request for resources. Cores, accelerators and memory are counted for each node."""

    name: str = "job"
    cores: int = 1
    nodes: int = 1
    # How many of each kind, such as {"gpu": 2}. A kind that is not wanted is left out.
    accelerators: Mapping[str, int] = field(default_factory=dict)
    seconds: int | None = None
    megabytes: int | None = None
    account: str | None = None
    # The site's own scheduler options for the node types that can run the job.
    request: str = ""
    # The site's own option for a kind of accelerator, in place of the scheduler's usual one.
    accelerator_requests: Mapping[str, str] = field(default_factory=dict)
