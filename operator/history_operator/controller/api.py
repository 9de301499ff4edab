"""Requests to the API server: plain JSON in and out, off the event loop, and always timed."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, NamedTuple

import urllib3
from kubernetes import client, config

from history_operator import names
from history_operator.resource import API_VERSION, KIND, PLURAL
from history_operator.resource.fields import Json
from history_writer.errors import UserError


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str | None, *tail: str) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join(("", root, self.api_version, *scope, self.plural, *tail))


WRITERS = Kind(API_VERSION, KIND, PLURAL)
PODS = Kind("v1", "Pod", "pods")
EVENTS = Kind("v1", "Event", "events")
LEASES = Kind("coordination.k8s.io/v1", "Lease", "leases")
DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments")
CHILDREN = {
    kind.name: kind
    for kind in (
        DEPLOYMENTS,
        Kind("v1", "ConfigMap", "configmaps"),
        Kind("v1", "Service", "services"),
        Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    )
}


class ApiError(Exception):
    """A request failed. `status` is 0 if there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def load_configuration() -> client.Configuration:
    """The pod's ServiceAccount, or else the kubeconfig."""
    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)
    except config.ConfigException:
        try:
            config.load_kube_config(client_configuration=configuration)
        except config.ConfigException:
            raise UserError("not in a cluster, and KUBECONFIG names no usable file") from None
    configuration.retries = False  # a retry would outlive the timeout, and maybe the Lease
    return configuration


class Api:
    def __init__(
        self,
        configuration: client.Configuration,
        *,
        read_timeout: float,
        write_timeout: float,
        threads: int,
        may_write: Callable[[str], bool] = lambda kind: True,
    ) -> None:
        configuration.connection_pool_maxsize = threads
        self._client = client.ApiClient(configuration)
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="api")
        self._read_timeout, self._write_timeout = read_timeout, write_timeout
        self._may_write = may_write

    async def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        try:
            return await self._send("GET", kind, kind.path(namespace, name))
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def list(self, kind: Kind, namespace: str | None, **query: str) -> Json:
        return await self._send("GET", kind, kind.path(namespace), query=query)

    async def list_metadata(self, kind: Kind, namespace: str | None, **query: str) -> Json:
        accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        return await self._send("GET", kind, kind.path(namespace), query=query, accept=accept)

    async def create(self, kind: Kind, body: Json) -> Json:
        return await self._send("POST", kind, kind.path(body["metadata"]["namespace"]), body)

    async def replace(self, kind: Kind, body: Json) -> Json:
        return await self._send("PUT", kind, _path_of(kind, body), body)

    async def apply(self, kind: Kind, body: Json) -> Json:
        return await self._patch(kind, _path_of(kind, body), body, "apply-patch+yaml", force="true")

    async def annotate(self, kind: Kind, target: Json, key: str, value: str) -> Json:
        patch = {"metadata": {"annotations": {key: value}}}
        return await self._patch(kind, _path_of(kind, target), patch, "merge-patch+json")

    async def replace_status(self, writer: Json, status: Json) -> Json:
        """Fails with a conflict unless `writer` is current, so no decision rests on old state."""
        version = writer["metadata"]["resourceVersion"]
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        path = f"{_path_of(WRITERS, writer)}/status"
        return await self._patch(WRITERS, path, patch, "json-patch+json")

    async def drain(self) -> None:
        """Drop the requests that wait, and see those that were sent to their end."""
        await asyncio.to_thread(self._pool.shutdown, cancel_futures=True)

    async def _patch(self, kind: Kind, path: str, body: Any, dialect: str, **query: str) -> Json:
        query["fieldManager"] = names.MANAGER
        return await self._send("PATCH", kind, path, body, query, f"application/{dialect}")

    async def _send(
        self,
        method: str,
        kind: Kind,
        path: str,
        body: Any = None,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
        accept: str = "application/json",
    ) -> Json:
        def send() -> Json:
            # Asked here, because the request may have waited for a thread.
            if method != "GET" and not self._may_write(kind.name):
                raise ApiError(0, "this pod no longer holds the Lease")
            try:
                response = self._client.call_api(
                    path,
                    method,
                    query_params=list((query or {}).items()),
                    header_params={"Content-Type": content_type, "Accept": accept},
                    body=body,
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                    _request_timeout=self._read_timeout if method == "GET" else self._write_timeout,
                )
                document: Json = json.loads(response.data)
            except client.ApiException as error:
                raise ApiError(error.status, _message(error)) from None
            except (urllib3.exceptions.HTTPError, ValueError) as error:
                raise ApiError(0, f"no answer from the API server: {error}") from None
            return document

        return await asyncio.get_running_loop().run_in_executor(self._pool, send)


def _path_of(kind: Kind, body: Json) -> str:
    return kind.path(body["metadata"]["namespace"], body["metadata"]["name"])


def _message(error: client.ApiException) -> str:
    try:
        return str(json.loads(error.body)["message"])
    except (TypeError, ValueError, KeyError):
        return str(error.reason)
