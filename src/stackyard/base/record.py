"""The base class of all validated data."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable data that refuses keys which it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
