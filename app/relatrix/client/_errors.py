"""What the client raises."""

from relatrix.schemas.common import Problem
from relatrix.schemas.jobs import Job


class RelatrixError(Exception):
    """Something went wrong. Branch on `code`; `detail` names the cause and the remedy.

    `status` is the HTTP status, or None where the service gave none. `labels` has those of the `suggestions`.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        suggestions: list[str] | None = None,
        line: int | None = None,
        labels: dict[str, str] | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.status = status
        self.suggestions = suggestions or []
        self.line = line
        self.labels = labels or {}

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


class Unreachable(RelatrixError):
    """No whole reply came from the service."""


class JobFailed(RelatrixError):
    """The job that was waited for failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        if problem := job.error:
            super().__init__(problem.code, problem.detail, problem.status, problem.suggestions, problem.line)
        else:
            super().__init__(job.status, f"Job {job.id} ended as {job.status}.")
        self.args = (job,)  # so that copies, and worker pools, can rebuild the error
        self.job = job


def refused(problem: Problem) -> RelatrixError:
    return RelatrixError(
        problem.code, problem.detail, problem.status, problem.suggestions, problem.line, problem.labels
    )


def invalid(detail: str) -> RelatrixError:
    """For a request that is not worth sending. It has the code and status that the service would give."""
    return RelatrixError("invalid_request", detail, 422)
