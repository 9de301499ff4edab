"""The failures that cross module and process boundaries."""

from enum import StrEnum

import msgspec


class UserError(Exception):
    """Something that only the user can mend. Commands print it as one line and stop."""


class FailureClass(StrEnum):
    """Why a batch was not stored. The values are the `class` label of the error counter."""

    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    CONFIGURATION = "configuration"
    WRITER_CRASH = "writer_crash"


class Cause(StrEnum):
    """Why a worker is not ready: the `reason` of `/readyz` and of the resource's conditions."""

    STARTING = "Starting"
    STOPPING = "Stopping"
    STORE_UNAVAILABLE = "StoreUnavailable"
    AUTHENTICATION_FAILED = "AuthenticationFailed"
    PERMISSION_DENIED = "PermissionDenied"
    SCHEMA_MISMATCH = "SchemaMismatch"
    STORE_MISCONFIGURED = "StoreMisconfigured"
    SOURCE_UNAVAILABLE = "SourceUnavailable"
    SOURCE_MISCONFIGURED = "SourceMisconfigured"


class Problem(msgspec.Struct, frozen=True):
    """What keeps a worker from working, and what to do about it."""

    reason: Cause
    message: str

    @property
    def failure_class(self) -> FailureClass:
        if self.reason is Cause.STORE_UNAVAILABLE:
            return FailureClass.UNAVAILABLE
        return FailureClass.CONFIGURATION


class StoreError(Exception):
    """The store took none or only some of a batch. Writing the batch again is always safe."""

    def __init__(self, message: str, cause: Cause = Cause.STORE_UNAVAILABLE) -> None:
        super().__init__(message)
        self.problem = Problem(cause, message)
