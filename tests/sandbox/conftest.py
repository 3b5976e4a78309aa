import pytest


@pytest.fixture
def fleet(repo, sandbox):
    repo.kubeconfig = sandbox.kubeconfig
    for name in "abc":
        repo.contexts[name] = getattr(sandbox, name).name
        repo.cluster(name)
    return repo
