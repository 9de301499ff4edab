"""The objects that make up one fleet of workers, as a pure function of its HistoryWriter."""

import math
from dataclasses import dataclass

from history_operator import names, worker_config
from history_operator.duration import milliseconds
from history_operator.resource import API_VERSION, KIND
from history_operator.resource.fields import Json
from history_operator.resource.spec import Spec
from history_operator.settings import OperatorSettings
from history_writer.settings import METRICS_PORT, Mode

_USER_ID = 65532
# Time to leave the group and exit, after the last flush has used up the shutdown timeout.
_EXIT_SECONDS = 10


@dataclass(frozen=True)
class Owner:
    """The HistoryWriter that objects are made for."""

    namespace: str
    name: str
    uid: str

    @property
    def selector(self) -> dict[str, str]:
        return {names.WRITER_LABEL: self.name}

    @property
    def reference(self) -> Json:
        return {"apiVersion": API_VERSION, "kind": KIND, "name": self.name, "uid": self.uid}


def build(
    owner: Owner, spec: Spec, operator: OperatorSettings, mode: Mode, batch_size: int
) -> list[Json]:
    """The objects in the order to apply them. Only the ConfigMap depends on the batch settings."""
    service = {
        "clusterIP": "None",
        # The metrics of a worker that is not ready are the ones that are needed most.
        "publishNotReadyAddresses": True,
        "selector": owner.selector,
        "ports": [{"name": names.PORT_NAME, "port": METRICS_PORT, "targetPort": names.PORT_NAME}],
    }
    deployment = {
        "replicas": spec.workers,
        "revisionHistoryLimit": 3,
        "selector": {"matchLabels": owner.selector},
        # After a bad edit the new pods never become ready, so the old ones keep working.
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"},
        },
        "template": _pod_template(owner, spec, operator),
    }
    budget = {
        "maxUnavailable": 1,
        "selector": {"matchLabels": owner.selector},
        # A store outage makes every worker unready, and must not also block node drains.
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return [
        _owned(owner, "v1", "ConfigMap", data=worker_config.files(spec, mode, batch_size)),
        _owned(owner, "apps/v1", "Deployment", spec=deployment),
        _owned(owner, "v1", "Service", spec=service),
        _owned(owner, "policy/v1", "PodDisruptionBudget", spec=budget),
    ]


def _owned(owner: Owner, api_version: str, kind: str, **content: Json) -> Json:
    metadata = {
        "namespace": owner.namespace,
        "name": names.child_name(owner.name),
        "labels": names.labels(owner.name),
        # Comparing with the live object cannot tell that a field is no longer wanted. This can.
        "annotations": {names.APPLIED_HASH: worker_config.digest(content)},
        "ownerReferences": [owner.reference | {"controller": True, "blockOwnerDeletion": True}],
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def _pod_template(owner: Owner, spec: Spec, operator: OperatorSettings) -> Json:
    environment = worker_config.environment(spec, owner.namespace, owner.name)
    metadata: Json = {"labels": (spec.pod_labels or {}) | names.labels(owner.name)}
    if spec.mapping is not None:  # read at start only, so a new one needs new pods
        metadata["annotations"] = {names.MAPPING_HASH: worker_config.digest(spec.mapping)}
    secret_volumes = [
        {
            "name": mount.volume,
            "secret": {
                "secretName": mount.secret,
                "defaultMode": 0o440,
                "items": [{"key": key, "path": key} for key in mount.keys],
            },
        }
        for mount in environment.secrets
    ]
    optional = {
        "imagePullSecrets": [{"name": name} for name in operator.worker_pull_secrets],
        "nodeSelector": spec.node_selector,
        "tolerations": [toleration.document() for toleration in spec.tolerations or ()],
        "affinity": spec.affinity,
        "topologySpreadConstraints": spec.topology_spread_constraints,
    }
    shutdown_seconds = math.ceil(milliseconds(spec.shutdown_timeout) / 1000)
    pod = {
        "automountServiceAccountToken": False,
        # A Service named `kafka` or `tdengine` would otherwise inject variables with our prefixes.
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": shutdown_seconds + _EXIT_SECONDS,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER_ID,
            "runAsGroup": _USER_ID,
            "fsGroup": _USER_ID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(spec, operator, environment)],
        "volumes": [
            {"name": "config", "configMap": {"name": names.child_name(owner.name)}},
            {"name": "tmp", "emptyDir": {"sizeLimit": "64Mi"}},
            *secret_volumes,
        ],
        **{key: value for key, value in optional.items() if value},
    }
    return {"metadata": metadata, "spec": pod}


def _container(
    spec: Spec, operator: OperatorSettings, environment: worker_config.Environment
) -> Json:
    read_only = {"config": worker_config.CONFIG_DIRECTORY}
    read_only |= {mount.volume: mount.directory for mount in environment.secrets}
    return {
        "name": names.CONTAINER,
        "image": operator.worker_image,
        "imagePullPolicy": operator.worker_pull_policy,
        "command": ["history-writer", "run"],
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "HISTORY_METRICS_ADDRESS", "value": f"[$(POD_IP)]:{METRICS_PORT}"},
            # The kubelet expands $(NAME) in a value; $$ keeps a user's text as it is.
            *(
                {"name": name, "value": value.replace("$", "$$")}
                for name, value in environment.variables.items()
            ),
        ],
        "ports": [{"name": names.PORT_NAME, "containerPort": METRICS_PORT}],
        "startupProbe": _probe("/healthz", period=2, failures=90),
        "livenessProbe": _probe("/healthz", period=10, failures=3),
        "readinessProbe": _probe("/readyz", period=2, failures=3),
        "resources": (spec.resources or operator.worker_resources).document(),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "tmp", "mountPath": "/tmp"},
            *({"name": n, "mountPath": path, "readOnly": True} for n, path in read_only.items()),
        ],
    }


def _probe(path: str, period: int, failures: int) -> Json:
    return {
        "httpGet": {"path": path, "port": names.PORT_NAME},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
