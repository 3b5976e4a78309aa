"""Custom kinds that make pods."""

import json

import pytest
from msgspec.structs import replace

from reconciler.model.k8s.demand import to_amounts
from reconciler.model.status import ClusterStatus, TargetStatus
from reconciler.render import kinds
from reconciler.sync.facts.interest import Interest
from tests.support.fleet import job
from tests.support.planning import NOW, Model, pods, pool

MIB = 2**20
GENERAL = pool(8, memory="32Gi", nodeSelector={"pool": "general"})
SUBNETS = [{"name": "s", "cidr": "10.9.0.0/24"}]


def rollout(cpu=1, replicas=2):
    return pods("web", cpu, replicas) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def service(**more):
    template = {"spec": {"containers": [{"image": "web:1"}], **more}}
    return custom("serving.knative.dev/v1", "Service", template=template)


def machine(networks=None, **domain):
    return custom("kubevirt.io/v1", "VirtualMachine", template={"spec": {"domain": domain, "networks": networks or []}})


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


@pytest.fixture
def model():
    found = Model()
    found.cluster("a", GENERAL)
    return found


def declare(model, **kind):
    settings = {"apiVersion": "reconciler/v1", "kind": "Settings", "spec": {"workloads": [kind]}}
    model.files = lambda shuffle=None: Model.files(model) | {"reconciler.yaml": json.dumps(settings)}


def spec_on(model, cluster="a", kind=None):
    work = next(work for work in model.assignment(cluster).targets if work.intent == "app")
    return next(m.body["spec"] for m in work.at_the_end.manifests if kind in (None, m.id.type.kind))


def charge(model, cluster="a"):
    return to_amounts(model.decisions["app"].target_on(cluster).demand["main"])


def test_a_rollout_gets_its_flavor_its_share_and_its_pool(model):
    model.cluster("b", GENERAL)
    model.intent("app", rollout(), spec={"flavor": "medium"}, replicas=5, divide={})
    spec = spec_on(model.plan())
    assert spec["template"]["spec"]["nodeSelector"] == {"pool": "general"}
    assert spec["template"]["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "500m", "memory": "1Gi"}
    assert spec["replicas"] + spec_on(model, "b")["replicas"] == 5 and charge(model)["cpu"] == 500 * spec["replicas"]


def test_one_that_does_not_fit_is_unplaced(model):
    model.intent("app", rollout(cpu=3, replicas=3), count=1)
    assert "has 8 cpu free, needs 9" in model.plan().message


def test_knative_counts_in_an_annotation_and_gets_a_selector_only_where_it_has_one(model):
    model.intent("app", service(), spec={"flavor": "small"}, replicas=3, count=1)
    template = spec_on(model.plan())["template"]
    assert template["metadata"]["annotations"] == {"autoscaling.knative.dev/min-scale": "3"}
    assert "nodeSelector" not in template["spec"] and charge(model)["cpu"] == 3 * (250 + 25)
    model.intent("app", service(nodeSelector={}), replicas=0, count=1)
    assert spec_on(model.plan())["template"]["spec"]["nodeSelector"] == {"pool": "general"}
    assert charge(model)["pods"] == 1


@pytest.mark.parametrize(
    ("domain", "cpu", "memory"),
    [
        ({"resources": {"requests": {"memory": "4Gi"}}}, 100, 4096 + 8 + 288),
        ({"memory": {"guest": "1Gi"}, "cpu": {"cores": 2, "sockets": 2}}, 400, 1024 + 2 + 312),
        ({"resources": {"limits": {"memory": "1Gi", "cpu": 2}}}, 2000, 1024 + 2 + 296),
        ({"memory": {"guest": "1Gi"}, "cpu": {"cores": 2, "dedicatedCpuPlacement": True}}, 2000, 1024 + 2 + 396),
        ({"resources": {"requests": {"memory": "1Gi"}, "overcommitGuestOverhead": True}}, 100, 1024),
    ],
)
def test_a_virtual_machine_is_charged_for_its_launcher(model, domain, cpu, memory):
    model.intent("app", machine(**domain), count=1)
    assert charge(model.plan()) == {"cpu": cpu, "memory": memory * MIB, "pods": 1}


def test_a_virtual_machine_gets_its_flavor_and_needs_its_gpu(model):
    model.cluster("b", pool(8, node={"nvidia.com/A10": 1}))
    model.intent(
        "app", machine(devices={"gpus": [{"deviceName": "nvidia.com/A10"}]}), spec={"flavor": "large"}, count=1
    )
    assert spec_on(model.plan(), "b")["template"]["spec"]["domain"]["resources"] == {
        "requests": {"cpu": "2", "memory": "4Gi"},
        "limits": {"memory": "4Gi"},
    }


def test_a_virtual_machine_lists_the_networks_that_it_joins(model):
    model.add("Network", "back", cni="bridge", subnets=SUBNETS, clusterSelector={})
    model.intent("app", machine(), spec={"networks": [{"name": "back", "mac": "02:00:00:00:00:01"}]}, count=1)
    template = spec_on(model.plan())["template"]
    assert template["spec"]["networks"] == [
        {"name": "default", "pod": {}},
        {"name": "back", "multus": {"networkName": "default/back"}},
    ]
    assert template["spec"]["domain"]["devices"]["interfaces"] == [
        {"name": "default", "bridge": {}},
        {"name": "back", "bridge": {}, "macAddress": "02:00:00:00:00:01"},
    ]
    model.spec("Intent", "app")["networks"][0]["ip"] = "10.9.0.5"
    assert "whose guest sets its own address" in model.plan().message


def test_a_network_that_a_machine_has_is_only_given_its_address(model):
    own = [{"name": "lan", "multus": {"networkName": "back"}}]
    model.add("Network", "back", cni="ovn4nfv", subnets=SUBNETS, clusterSelector={})
    model.intent("app", machine(own), spec={"networks": [{"name": "back", "ip": "10.9.0.5"}]}, count=1)
    template = spec_on(model.plan())["template"]
    ((key, text),) = template["metadata"]["annotations"].items()
    assert (key, json.loads(text)["interface"][0]["ipAddress"]) == ("k8s.plugin.opnfv.org/nfn-network", "10.9.0.5")
    assert template["spec"]["networks"] == own


def test_settings_say_where_a_kind_keeps_its_parts(model):
    declare(model, group="example.com", kind="Worker", template="/spec/pod", replicas="/spec/size")
    worker = custom("example.com/v1", "Worker", size=2, pod=pods()["spec"]["template"])
    model.intent("app", worker, replicas=3, count=1)
    spec = spec_on(model.plan())
    assert (spec["size"], spec["pod"]["spec"]["nodeSelector"], charge(model)["cpu"]) == (3, {"pool": "general"}, 3000)
    declare(model, group="example.com", kind="Worker", template="/spec/template")
    assert "has no pod template at /spec/template" in model.plan().message


def test_a_kind_may_have_requests_and_no_template(model):
    declare(model, group="example.com", kind="Cluster", requests="/spec/resources/requests", replicas="/spec/instances")
    model.intent("app", custom("example.com/v1", "Cluster", instances=3), spec={"flavor": "small"}, count=1)
    resources = {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "256Mi"}}
    assert spec_on(model.plan()) == {"instances": 3, "resources": resources} and charge(model)["cpu"] == 750


def test_kubernetes_own_workload_stays_the_main_one(model):
    model.intent("app", rollout(), pods("web"), replicas=4, count=1)
    assert (spec_on(model.plan(), kind="Deployment")["replicas"], spec_on(model, kind="Rollout")["replicas"]) == (4, 2)


def test_a_job_beside_it_is_not_taken_for_the_main_one(model):
    model.intent("app", rollout(), job("migrate"), replicas=4, count=1)
    assert model.plan().codes == ["ambiguous-workload"]


def test_a_flavor_sizes_the_guest_and_no_machine_that_has_an_instance_type(model):
    model.intent("app", machine(memory={"guest": "8Gi"}), spec={"flavor": "small"}, count=1)
    assert spec_on(model.plan())["template"]["spec"]["domain"]["memory"] == {"guest": "256Mi"}
    model.spec("Intent", "app")["source"]["manifests"][0]["spec"]["instancetype"] = {"name": "u1.large"}
    assert model.plan().codes == ["invalid-value"]


@pytest.mark.parametrize(
    ("most", "placement", "then"), [("2", {"count": 1}, "6"), ("20", {"selector": {}, "divide": {}}, "10")]
)
def test_knatives_most_is_raised_to_its_replicas_and_shared_out(model, most, placement, then):
    model.cluster("b", GENERAL)
    (body := service())["spec"]["template"]["metadata"] = {"annotations": {"autoscaling.knative.dev/max-scale": most}}
    model.intent("app", body, replicas=6, **placement)
    spec = spec_on(model.plan(), model.decisions["app"].targets[0].cluster)
    assert spec["template"]["metadata"]["annotations"]["autoscaling.knative.dev/max-scale"] == then


def test_an_autoscaler_keeps_the_count_wherever_the_kind_has_it(model):
    declare(model, group="example.com", kind="Worker", template="/spec/template", replicas="/spec/size")
    target = {"apiVersion": "example.com/v1", "kind": "Worker", "name": "web"}
    scaler = custom("autoscaling/v2", "HorizontalPodAutoscaler", scaleTargetRef=target, maxReplicas=9)
    model.intent(
        "app", custom("example.com/v1", "Worker", size=2, template=pods("web")["spec"]["template"]), scaler, count=1
    )
    assert model.plan().assignment("a").targets[0].manifests[0].set_once == (("spec", "size"),)


@pytest.mark.parametrize(("beside", "cpu"), [([], 3), ([pods("side")], 3), ([], 10)])
def test_what_ran_before_its_kind_was_known_is_charged_and_neither_restarts_nor_moves(model, monkeypatch, beside, cpu):
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    scaler = custom("autoscaling/v2", "HorizontalPodAutoscaler", scaleTargetRef=target, minReplicas=2, maxReplicas=9)
    model.intent("other", cpu=5, clusters=["a"])
    model.intent("app", rollout(cpu), scaler, *beside, count=1)
    with monkeypatch.context() as earlier:
        earlier.setattr(kinds, "BUILT_IN", {})
        before = model.plan().decisions["app"]
    status = {"app": TargetStatus(objects=("Rollout.argoproj.io app/web",))}
    model.cluster("b", pool(99))
    for _ in range(2):
        model.state = replace(
            model.state, status={"a": ClusterStatus(cluster="a", reachable=True, since=NOW, targets=status)}
        )
        (now,) = model.plan().decisions["app"].targets
        assert (now.cluster, now.revision, now.digest) == ("a", 1, before.targets[0].digest) and not model.codes
        assert charge(model)["cpu"] == 2000 * cpu + 1000 * len(beside)
    model.spec("Intent", "app")["source"]["manifests"][0] = rollout(3 if cpu == 3 else 1)
    model.spec("Intent", "app")["source"]["manifests"][0]["metadata"]["labels"] = {"edited": "yes"}
    assert spec_on(model.plan(), kind="Rollout")["template"]["spec"]["nodeSelector"] == {"pool": "general"}


@pytest.mark.parametrize(
    ("body", "owner", "labels"),
    [
        (rollout(), "web-5d8f", pods("web")["spec"]["template"]["metadata"]["labels"]),
        (machine(), "web", {"kubevirt.io": "virt-launcher"}),
        (service(), "web-00001-deployment-5d8f", {"serving.knative.dev/service": "web"}),
    ],
)
def test_its_pods_are_not_counted_again_as_somebody_elses(model, body, owner, labels):
    def pod(name, labels):
        owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name}]
        return {"metadata": {"name": "p", "namespace": "app", "labels": labels, "ownerReferences": owners}}

    model.intent("app", body, count=1)
    (recorded,) = model.plan().decisions["app"].targets[0].pods
    interest = Interest(model.planner.fleet.clusters["a"], [recorded.demand])
    assert (interest.owner(pod(owner, labels)), interest.owner(pod("web-api-1", {}))) == (recorded.workload, None)
