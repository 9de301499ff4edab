"""A Kubernetes client on plain dictionaries, for the kubelet stand-in and for assertions."""

import json

import requests

GROUPS = {
    "deployments": "apps/v1",
    "replicasets": "apps/v1",
    "poddisruptionbudgets": "policy/v1",
    "leases": "coordination.k8s.io/v1",
    "clusterroles": "rbac.authorization.k8s.io/v1",
    "clusterrolebindings": "rbac.authorization.k8s.io/v1",
    "customresourcedefinitions": "apiextensions.k8s.io/v1",
    "historywriters": "historywriter.io/v1alpha1",
}


class ApiError(Exception):
    def __init__(self, response):
        super().__init__(f"{response.request.method} {response.url}: {response.text}")
        self.status = response.status_code


class Api:
    """`kind` is always the plural in the URL, such as `pods`."""

    def __init__(self, url, ca_file, token):
        self.url, self.ca_file = url, ca_file
        self._session = requests.Session()
        self._session.trust_env = False  # loopback only: no proxy, and no authority but ours
        self._session.verify = str(ca_file)
        self._session.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, timeout=30, **options):
        response = self._session.request(method, self.url + path, timeout=timeout, **options)
        if not response.ok:
            raise ApiError(response)
        return response

    def get(self, kind, name, namespace=None):
        """The object, or None if there is none."""
        try:
            return self.request("GET", _path(kind, namespace, name)).json()
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind, namespace=None, labels=None, fields=None):
        query = {"labelSelector": labels, "fieldSelector": fields}
        return self.request("GET", _path(kind, namespace), params=query).json()["items"]

    def create(self, kind, body, namespace=None):
        return self.request("POST", _path(kind, namespace), json=body).json()

    def post(self, kind, name, namespace, subresource, body):
        return self.request("POST", _path(kind, namespace, name, subresource), json=body).json()

    def patch(self, kind, name, namespace, body, subresource=None):
        """Apply a JSON merge patch."""
        path = _path(kind, namespace, name, subresource)
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.request("PATCH", path, json=body, headers=headers).json()

    def delete(self, kind, name, namespace=None, **options):
        self.request("DELETE", _path(kind, namespace, name), json=options)

    def snapshot(self, kind):
        """What exists in any namespace, and the version to watch from."""
        listing = self.request("GET", _path(kind)).json()
        return listing["items"], listing["metadata"]["resourceVersion"]

    def watch(self, kind, since, seconds):
        """Yield (type, object) for each change after a snapshot.

        With no version, the server would wait for its cache to reach etcd's latest revision, and
        on Debian's etcd that takes another change of this kind.
        """
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": seconds}
        with self.request("GET", _path(kind), seconds + 5, params=query, stream=True) as response:
            for line in response.iter_lines(chunk_size=None):
                if line and (event := json.loads(line))["type"] != "ERROR":
                    yield event["type"], event["object"]

    def token(self, service_account, namespace):
        """A day's token of that ServiceAccount."""
        body = {"spec": {"expirationSeconds": 86_400}}
        answer = self.post("serviceaccounts", service_account, namespace, "token", body)
        return answer["status"]["token"]


def _path(kind, namespace=None, *rest):
    root = f"/apis/{GROUPS[kind]}" if kind in GROUPS else "/api/v1"
    scope = ("namespaces", namespace) if namespace else ()
    return "/".join((root, *scope, kind, *filter(None, rest)))


def write_kubeconfig(path, url, ca_file, token):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "clusters": [
            {"name": "local", "cluster": {"server": url, "certificate-authority": str(ca_file)}}
        ],
        "users": [{"name": "local", "user": {"token": token}}],
    }
    path.touch(mode=0o600)
    path.write_text(json.dumps(config))
    return path
