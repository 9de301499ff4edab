"""Podman with a store of its own, and a base image that needs no image registry. Needs root."""

import os

from tests.harness.install import cached, debian_program, run_quietly
from tests.harness.process import CHECKOUT, Process

BASE_IMAGE = "localhost/debian-python"
_LIMITS = ("--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024")


def _bootstrap(directory):
    root = directory / "root"
    packages = "--include=python3,python3-venv,ca-certificates"
    debootstrap = debian_program("debootstrap", "debootstrap")
    run_quietly(debootstrap, "--variant=minbase", packages, "bookworm", root)
    run_quietly("tar", "-cf", directory / "base.tar", "--exclude=*.deb", "-C", root, ".")


class Podman:
    def __init__(self, directory):
        self._command = [
            debian_program("podman", "podman"),
            *("--runtime", debian_program("runc", "runc"), "--cgroup-manager", "cgroupfs"),
            *("--root", directory / "store", "--runroot", directory / "run"),
            *("--events-backend", "none"),
        ]

    def __enter__(self):
        self("import", cached("debian-python", _bootstrap) / "base.tar", BASE_IMAGE)
        return self

    def __exit__(self, *_):
        self("rm", "--all", "--force", "--time", "0")
        self("rmi", "--all", "--force")

    def __call__(self, *arguments):
        return run_quietly(*self._command, *arguments)

    def build(self, tag):
        """Build the Dockerfile, with this machine's package mirror if it has one."""
        options = ["--build-arg", f"BASE_IMAGE={BASE_IMAGE}"]
        for name in os.environ.keys() & {"PIP_INDEX_URL", "PIP_CERT"}:
            options += ["--build-arg", name]
        if "PIP_CERT" in os.environ:
            options += ["--volume", "{0}:{0}:ro".format(os.environ["PIP_CERT"])]
        self("build", "--network", "host", *_LIMITS, *options, "--tag", tag, CHECKOUT)

    def start(self, image, *command, options=(), **variables):
        """Run a container as Kubernetes would under `restricted`, on this machine's loopback."""
        return Process(
            [
                *(*self._command, "run", "--rm", "--network", "host", *_LIMITS),
                *("--read-only", "--read-only-tmpfs=false", "--cap-drop", "all"),
                *("--security-opt", "no-new-privileges", *options),
                *(f"--env={name}={value}" for name, value in variables.items()),
                *(image, *command),
            ]
        )
