"""The operator's own settings. Only whoever installs it chooses these."""

import socket
from typing import Literal

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from history_operator.names import MANAGER
from history_operator.resource.pods import Amounts, Resources
from history_writer.settings import Address, CommaList, Section


class OperatorSettings(Section):
    model_config = SettingsConfigDict(env_prefix="HISTORY_OPERATOR_")

    worker_image: str = Field(description="Image of the worker pods.")
    worker_pull_policy: Literal["Always", "IfNotPresent", "Never"] = Field(
        "IfNotPresent", description="Pull policy of that image."
    )
    worker_pull_secrets: CommaList[str] = Field(
        [], description="Pull Secrets, by name, in each HistoryWriter's namespace."
    )
    worker_resources: Resources = Field(
        Resources(requests=Amounts(cpu="250m", memory="192Mi"), limits=Amounts(memory="384Mi")),
        description="Resources of a worker whose HistoryWriter sets none, as JSON.",
    )
    watch_namespace: str | None = Field(None, description="The one namespace to serve. Unset: all.")
    namespace: str = Field(description="Namespace of the Lease.")
    lease_name: str = Field(MANAGER, description="Name of the Lease.")
    lease_seconds: int = Field(
        15, ge=2, le=600, description="Silence after which another pod takes the Lease."
    )
    identity: str = Field(
        default_factory=socket.gethostname, description="This pod's name in the Lease and Events."
    )
    poll_seconds: float = Field(
        5, ge=0.1, le=5, description="Longest time between two scrapes of a worker."
    )
    stale_seconds: float = Field(
        120, ge=1, description="How long a watch or the API may be dead before `/healthz` fails."
    )
    address: Address = Field("127.0.0.1:9465", description="Where metrics and probes are served.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Least severe level that is logged."
    )
