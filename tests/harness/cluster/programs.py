"""Kubernetes and Helm from conda-forge, which builds them for x86_64 only."""

import platform
import shutil
from pathlib import Path

from tests.harness.install import cached, debian_program, run_quietly

KUBERNETES = "1.34"
HELM = "4"
EMULATED = platform.machine() != "x86_64"
_X86_LIBRARIES = Path("/usr/x86_64-linux-gnu")


def program(name):
    """The command that runs kube-apiserver, kube-controller-manager, kubectl or helm."""
    path = cached(f"kubernetes-{KUBERNETES}-helm-{HELM}", _install) / "bin" / name
    if not EMULATED:
        return [path]
    debian_program(str(_X86_LIBRARIES / "lib/ld-linux-x86-64.so.2"), "libc6-amd64-cross")
    return [debian_program("qemu-x86_64", "qemu-user"), "-L", _X86_LIBRARIES, path]


def _install(directory):
    if not shutil.which("micromamba"):
        raise RuntimeError("the cluster tests need `micromamba`: install it and put it on PATH")
    scratch = directory / "scratch"
    run_quietly(
        *("micromamba", "create", "--yes", "--quiet", "--platform", "linux-64"),
        *("--root-prefix", scratch / "root", "--prefix", scratch / "env"),
        *("--override-channels", "--channel", "conda-forge"),
        f"kubernetes-server={KUBERNETES}",
        f"kubernetes-client={KUBERNETES}",
        f"kubernetes-helm={HELM}",
    )
    (directory / "bin").mkdir()
    for name in ("kube-apiserver", "kube-controller-manager", "kubectl", "helm"):
        (scratch / "env/bin" / name).rename(directory / "bin" / name)
    shutil.rmtree(scratch)
