"""A client for Driftline: memory for agents, with a verdict on whether each thing is still true."""

from ._changes import AsyncChanges, Changes
from ._client import AsyncDriftline, Driftline
from ._dependency import dependency, relation_dependency
from .errors import (
    BadRequestError,
    ConflictError,
    DriftlineError,
    ForbiddenError,
    NotFoundError,
    NotFreshError,
    OutcomeUnknownError,
    ProblemError,
    QuarantinedError,
    RefusedError,
    UnauthorizedError,
    UnavailableError,
)

__all__ = [
    "AsyncChanges",
    "AsyncDriftline",
    "BadRequestError",
    "Changes",
    "ConflictError",
    "Driftline",
    "DriftlineError",
    "ForbiddenError",
    "NotFoundError",
    "NotFreshError",
    "OutcomeUnknownError",
    "ProblemError",
    "QuarantinedError",
    "RefusedError",
    "UnauthorizedError",
    "UnavailableError",
    "dependency",
    "relation_dependency",
]
