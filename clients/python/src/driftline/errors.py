"""What a call can raise. Only after `OutcomeUnknownError` may a failed write have been saved."""

from .types import Problem, Saved


class DriftlineError(Exception):
    """The base of the errors here."""


class UnavailableError(DriftlineError):
    """No usable answer came, and nothing was written. `__cause__` has the last failure."""


class OutcomeUnknownError(DriftlineError):
    """The write may or may not have committed. Send it again, with this `idempotency_key` if there is one."""

    def __init__(self, message: str, idempotency_key: str | None = None) -> None:
        super().__init__(message)
        self.idempotency_key = idempotency_key


class QuarantinedError(DriftlineError):
    """A put was held for review. The store goes on giving the earlier value, if there is one."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        self.id = saved["id"]

    def __str__(self) -> str:
        return f"the write is in quarantine as memory {self.id}, and is not recalled unless an admin approves it"


class ProblemError(DriftlineError):
    """The server refused the request. `problem` is its whole document, and `code` the member to branch on."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem["status"]
        self.code = problem["code"]

    def __str__(self) -> str:
        return f"{self.code}: {self.problem['detail']}"


class BadRequestError(ProblemError):
    """400 or 413: the request is not valid."""


class UnauthorizedError(ProblemError):
    """401: the key is missing, unknown or revoked."""


class ForbiddenError(ProblemError):
    """403: the key lacks the scope, or is another user's."""


class NotFoundError(ProblemError):
    """404: there is no such type, relation or memory. An absent entity is not an error, but `gone`."""


class ConflictError(ProblemError):
    """409: the request conflicts with the source, or with what is stored."""


class RefusedError(ProblemError):
    """422: an admission rule refused the memory, or an idempotency key came with another request before."""


class NotFreshError(ProblemError):
    """`on_stale="refuse"` was not met."""


_BY_STATUS: dict[int, type[ProblemError]] = {
    400: BadRequestError,
    401: UnauthorizedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: BadRequestError,
    422: RefusedError,
}


def error_for(problem: Problem) -> ProblemError:
    """The typed error for a problem document, such as that of a failed item in a batch."""
    kind = NotFreshError if problem["code"] == "not_fresh" else _BY_STATUS.get(problem["status"], ProblemError)
    return kind(problem)
