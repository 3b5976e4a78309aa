import pytest

from reconciler.model.spec.settings import HealthRule
from reconciler.sync.health import operators
from reconciler.sync.health.rules import assess, pod_trouble


def live(kind, spec=None, **status):
    """`kind` is like Certificate.cert-manager.io. The object is at generation 2."""
    name, _, group = kind.partition(".")
    head = {"apiVersion": f"{group}/v1".lstrip("/"), "kind": name}
    metadata = {"name": "one", "namespace": "shop", "generation": 2}
    return head | {"metadata": metadata, "spec": spec or {}} | ({"status": status} if status else {})


def says(*written, at=2):
    """Each is like Ready=False, or Ready=False=Reason."""
    conditions = (dict(zip(("type", "status", "reason"), each.split("="), strict=False)) for each in written)
    return {"conditions": [each | {"observedGeneration": at} for each in conditions]}


def parent(name, *written, at=2):
    return {"parentRef": {"name": name}, **says(*written, at=at)}


CERTIFICATE, ROLLOUT, SCALED = "Certificate.cert-manager.io", "Rollout.argoproj.io", "ScaledObject.keda.sh"
GATEWAY, ROUTE = "Gateway.gateway.networking.k8s.io", "HTTPRoute.gateway.networking.k8s.io"
SECRET, BUCKET = "ExternalSecret.external-secrets.io", "Bucket.s3.aws.upbound.io"
POSTGRES, KAFKA, MACHINE = "Cluster.postgresql.cnpg.io", "Kafka.kafka.strimzi.io", "VirtualMachine.kubevirt.io"
EDGE = {"parentRefs": [{"name": "edge"}]}
CASES = {
    "Healthy": [
        live(CERTIFICATE, **says("Ready=True")),
        live(ROLLOUT, phase="Healthy", observedGeneration="2"),
        live(SCALED, **says("Ready=True", "Active=False")),
        live(GATEWAY, **says("Programmed=True"), listeners=[says("Accepted=True")]),
        live(ROUTE, EDGE, parents=[parent("earlier", "Accepted=False", at=1), parent("edge", "Accepted=True")]),
        live(SECRET, **says("Ready=True"), syncedResourceVersion="2-abc"),
        live(SECRET, {"refreshInterval": "0s"}, **says("Ready=True"), syncedResourceVersion="1-abc"),
        live("ClusterExternalSecret.external-secrets.io", **says("PartiallyReady=True", "Ready=True")),
        live(BUCKET, **says("Ready=True", "Synced=True")),
        live(POSTGRES, phase="Cluster in healthy state"),
        live(KAFKA, **says("Ready=True")),
        live(MACHINE, **says("Ready=True"), observedGeneration=1, desiredGeneration=2),
        live("AnalysisTemplate.argoproj.io"),
        live("TriggerAuthentication.keda.sh"),
        live("ReferenceGrant.gateway.networking.k8s.io"),
        live("Composition.apiextensions.crossplane.io"),
        live("DeploymentRuntimeConfig.pkg.crossplane.io"),
        live("ProviderConfig.aws.upbound.io"),
        live("ImageCatalog.postgresql.cnpg.io"),
    ],
    "Progressing": [
        live("Widget.example.com", **says("Ready=True"), observedGeneration="1"),
        live("Widget.example.com", **says("Ready=True", at="1")),
        live(CERTIFICATE, **says("Ready=True", at=1)),
        live(CERTIFICATE, **says("Ready=False=DoesNotExist")),
        live(CERTIFICATE, **says("Ready=False", "Issuing=True")),
        live(ROLLOUT, phase="Healthy", observedGeneration="1"),
        live(ROLLOUT, {"workloadRef": {"name": "web"}}, phase="Healthy", workloadObservedGeneration="1"),
        live(GATEWAY, **says("Accepted=True", "Programmed=False")),
        live(ROUTE, EDGE, parents=[parent("edge", "Accepted=True", at=1)]),
        live(ROUTE, EDGE, parents=[parent("earlier", "Accepted=True")]),
        live(SECRET, **says("Ready=True"), syncedResourceVersion="1-abc"),
        live(BUCKET),
        live(BUCKET, **says("Synced=False", at=1)),
        live(BUCKET, conditions=says("Ready=True", at=None)["conditions"] + says("Synced=True", at=1)["conditions"]),
        live(POSTGRES, phase="Switchover in progress"),
        live(KAFKA, **says("NotReady=True=Creating")),
        live(MACHINE, {"runStrategy": "Always"}, printableStatus="Stopped"),
    ],
    "Suspended": [
        live(ROLLOUT, phase="Paused"),
        live(SCALED, **says("Ready=True", "Paused=True")),
        live(BUCKET, **says("Ready=True", "Synced=False=ReconcilePaused")),
        live(MACHINE, {"runStrategy": "Halted"}, printableStatus="Stopped"),
    ],
    "Degraded": [
        live(CERTIFICATE, **says("Ready=False=DoesNotExist", "Issuing=False=Failed")),
        live(ROLLOUT, phase="Degraded"),
        live(SCALED, **says("Ready=True", "Fallback=True")),
        live(GATEWAY, **says("Programmed=True"), listeners=[says("Accepted=True", "ResolvedRefs=False")]),
        live(ROUTE, EDGE, parents=[parent("edge", "Accepted=False")]),
        live(SECRET, **says("Ready=False"), syncedResourceVersion="1-abc"),
        live(BUCKET, **says("Ready=True", "Synced=False=ReconcileError")),
        live("Provider.pkg.crossplane.io", **says("Installed=True", "Healthy=False")),
        live("Database.postgresql.cnpg.io", applied=False),
        live(KAFKA, **says("NotReady=True=TimeoutException")),
        live(MACHINE, printableStatus="CrashLoopBackOff"),
    ],
}


@pytest.mark.parametrize(
    ("body", "health"), [pytest.param(body, health, id=body["kind"]) for health in CASES for body in CASES[health]]
)
def test_a_custom_kind_is_judged_as_its_operator_reports(body, health):
    assert assess(body).health == health


@pytest.mark.parametrize("status", [{}, {"conditions": "odd", "phase": [], "parents": [1], "listeners": {}}])
def test_a_kind_with_a_rule_is_progressing_until_it_reports(status):
    kinds = [str(kind) for kind, rule in operators.RULES.items() if rule is not operators.silent]
    assert {assess(live(kind, **status)).health for kind in kinds} == {"Progressing"}


def test_a_fleets_own_rule_wins_and_sees_a_generation_written_as_text():
    rule = HealthRule.parse({"group": "argoproj.io", "kind": "Rollout", "path": "/status/phase", "healthy": ["Paused"]})
    found = [assess(live(ROLLOUT, phase="Paused", observedGeneration=seen), [rule]).health for seen in "12"]
    assert found == ["Progressing", "Healthy"]


FAILED = {"terminated": {"exitCode": 1, "reason": "Error"}}


def pod(policy, state=FAILED, phase="Running", **container):
    statuses = [{"name": "main", "state": state, **container}]
    return live("Pod", {"restartPolicy": policy}, phase=phase, containerStatuses=statuses)


@pytest.mark.parametrize(("policy", "health"), [("Always", "Degraded"), ("OnFailure", "Progressing")])
def test_a_crash_loop_reads_the_same_all_the_way_round(policy, health):
    states = (FAILED, {"waiting": {"reason": "CrashLoopBackOff"}}, {"running": {}})
    verdicts = {assess(pod(policy, state, lastState=FAILED)) for state in states}
    assert verdicts == {(health, "container main is in a crash loop (CrashLoopBackOff)")}


def test_a_container_that_will_not_be_restarted_degrades_its_pod_at_once():
    assert assess(pod("Never")) == ("Degraded", "container main exited with an error")


def test_a_container_that_has_recovered_or_was_stopped_is_no_trouble():
    leaving = pod("Always") | {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}
    recovered = pod("Always", {"running": {}}, lastState=FAILED, ready=True)
    assert {pod_trouble(each) for each in (leaving, recovered, pod("Always", phase="Failed"))} == {None}
