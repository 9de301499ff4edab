"""One control plane and one installed release, shared by the tests of this directory."""

import pytest

from tests.harness.cluster.cluster import Cluster
from tests.harness.cluster.release import Release


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as started:
        yield started


@pytest.fixture(scope="session")
def release(cluster):
    """The chart, watching every namespace. A test that changes it calls `install()` to undo."""
    installed = Release(cluster)
    installed.install()
    return installed


@pytest.fixture
def namespace(cluster):
    """A fresh namespace. Afterwards its pods are killed and the kubelet's switches put back."""
    name = cluster.create_namespace()
    yield name
    cluster.kubelet.reset()
    cluster.discard_namespace(name)
    faults, cluster.kubelet.faults = cluster.kubelet.faults, []
    assert not faults


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the pods' logs beside a failure."""
    report = yield
    fixtures = getattr(item, "funcargs", {})
    if report.failed and "cluster" in fixtures:
        namespaces = {fixtures.get("namespace"), Release.NAMESPACE}
        for pod, tail in fixtures["cluster"].kubelet.log_tails(namespaces).items():
            report.sections.append((f"Log of pod {pod}", tail))
    return report
