"""Installs what the tests need, once, outside the checkout."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path


def cache_directory():
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    directory = Path(caches) / "history-writer-tests"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


@contextmanager
def locked(name):
    """Keep test runs that share this machine from installing the same thing at once."""
    with (cache_directory() / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached(name, install):
    """The cache's directory `name`, which `install(directory)` fills on first use."""
    directory = cache_directory() / name
    finished = directory / ".installed"
    with locked(name):
        if not finished.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            install(directory)
            finished.touch()
    return directory


def run_quietly(*command, **options):
    """Run a command and return its output, which is shown only if it fails."""
    command = [str(part) for part in command]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{result.stdout[-4000:]}")
    return result.stdout


def debian_program(program, package):
    """The path of `program`, from the Debian package `package` if the machine lacks it."""
    if not shutil.which(program):
        with locked("apt"):
            if not shutil.which(program):
                _install_debian_package(program, package)
    return shutil.which(program)


def _install_debian_package(program, package):
    if not shutil.which("apt-get"):
        raise RuntimeError(f"the tests need `{program}`: install it and put it on PATH")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    run_quietly(*apt, "update")
    run_quietly(*apt, "install", "-y", "--no-install-recommends", package)
