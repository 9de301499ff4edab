"""Real etcd, kube-apiserver and kube-controller-manager, with RBAC and Pod Security on."""

import contextlib
import json
import secrets
import signal

import requests

from tests.harness.certificates import Certificates
from tests.harness.cluster.api import Api, ApiError, write_kubeconfig
from tests.harness.cluster.programs import program
from tests.harness.install import debian_program
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process

CONTROLLERS = (
    *("deployment", "replicaset", "garbagecollector", "namespace", "disruption"),
    *("serviceaccount", "root-ca-cert-publisher", "clusterrole-aggregation"),
)
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted", "warn": "restricted"},
            },
        }
    ],
}
AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class ControlPlane:
    def __init__(self, directory):
        self._directory = directory
        self._tls = Certificates(directory / "tls")
        self._port, self._token = free_port(), secrets.token_hex()
        self._processes = contextlib.ExitStack()
        url = f"https://{LOOPBACK}:{self._port}"
        self.api = Api(url, self._tls.ca, self._token)
        self.kubeconfig = write_kubeconfig(directory / "admin", url, self._tls.ca, self._token)

    def __enter__(self):
        with contextlib.ExitStack() as started:
            etcd_url = f"http://{LOOPBACK}:{free_port()}"
            started.enter_context(self._start_etcd(etcd_url))
            self._server = started.enter_context(self._start_api_server(etcd_url))
            self._server.wait_until(self._is_ready, "kube-apiserver", timeout=180)
            manager = started.enter_context(self._start_controller_manager())
            manager.wait_until(
                lambda: self.api.get("serviceaccounts", "default", "default"),
                "kube-controller-manager",
                timeout=180,
            )
            self._processes = started.pop_all()
        return self

    def __exit__(self, *_):
        self._processes.close()

    @contextlib.contextmanager
    def frozen(self):
        """The API server keeps its connections open and answers none."""
        self._server.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.signal(signal.SIGCONT)

    def audit(self):
        """An audit.k8s.io Event for each request that a ServiceAccount has made."""
        whole_lines = (self._directory / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def _is_ready(self):
        with contextlib.suppress(requests.RequestException, ApiError):
            return self.api.request("GET", "/readyz").ok
        return False

    def _start_etcd(self, url):
        peer = f"http://{LOOPBACK}:{free_port()}"
        flags = {
            "data-dir": self._directory / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        return _start([debian_program("etcd", "etcd-server")], flags, ETCD_UNSUPPORTED_ARCH="arm64")

    def _start_api_server(self, etcd_url):
        flags = {
            "etcd-servers": etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "127.96.0.0/16",
            "tls-cert-file": self._tls.server_cert,
            "tls-private-key-file": self._tls.server_key,
            "token-auth-file": self._file("tokens", f"{self._token},admin,admin,system:masters"),
            "authorization-mode": "RBAC",
            "service-account-issuer": self.api.url,
            "service-account-key-file": self._tls.client_cert,
            "service-account-signing-key-file": self._tls.client_key,
            "enable-priority-and-fairness": "false",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "admission-control-config-file": self._file("admission", json.dumps(ADMISSION)),
            "audit-policy-file": self._file("audit-policy", json.dumps(AUDIT)),
            "audit-log-path": self._directory / "audit.log",
        }
        return _start(program("kube-apiserver"), flags)

    def _start_controller_manager(self):
        flags = {
            "kubeconfig": self.kubeconfig,
            "secure-port": 0,
            "leader-elect": "false",
            "root-ca-file": self._tls.ca,
            "controllers": ",".join(CONTROLLERS),
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        return _start(program("kube-controller-manager"), flags)

    def _file(self, name, text):
        path = self._directory / name
        path.write_text(text)
        return path


def _start(command, flags, **variables):
    return Process([*command, *(f"--{k}={v}" for k, v in flags.items())], env=variables)
