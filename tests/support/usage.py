"""Two weeks of made-up usage, in a real Prometheus."""

import struct
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import numpy as np

from reconciler.sandbox.processes import LOOPBACK, Processes, free_ports
from tests.support.fleet import deployment, job
from tests.support.waiting import until

MI = 2**20
COUNT = 14 * 24 * 60
START = int(datetime(2024, 6, 3, tzinfo=UTC).timestamp())  # A Monday.
TIMES = START + 60 * np.arange(COUNT)
END = datetime.fromtimestamp(int(TIMES[-1]), UTC)
HOUR, WEEKDAY = np.arange(COUNT) // 60 % 24, np.arange(COUNT) // 1440 % 7
ODD = 'o"dd\\ .* é'


def noisy(level, seed):
    return np.round(level * np.random.default_rng(seed).uniform(0.7, 1, COUNT), 4)


def only(values, kept):
    """Masked minutes were never scraped. NaN is a sample like any other."""
    return np.ma.masked_array(np.broadcast_to(values, COUNT), ~kept)


WEB_CPU = np.array([noisy(0.15, 1), noisy(0.18, 2)])
WEB_MEMORY = np.array([noisy(150, 3), noisy(180, 4)]).round() * MI
WEB_MEMORY[0, 10_000] = 200 * MI  # The first minute of the second chunk.


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _as_snappy(content):
    """One literal, with nothing compressed."""
    return _varint(len(content)) + b"\xfc" + struct.pack("<I", len(content) - 1) + content


class Metrics:
    """A remote write request, in protobuf. conda-forge's Prometheus comes without promtool to backfill with."""

    def __init__(self):
        self.series, self._stamps = [], [b"\x10" + _varint(time * 1000) for time in TIMES.tolist()]

    def add(self, metric, values, every=1, **labels):
        pairs = sorted({"__name__": metric, **labels}.items())
        parts = [_field(1, _field(1, key.encode()) + _field(2, text.encode())) for key, text in pairs]
        samples = zip(values[::every].tolist(), self._stamps[::every], strict=True)
        parts += [_field(2, struct.pack("<Bd", 9, value) + stamp) for value, stamp in samples if value is not None]
        self.series.append(_field(1, b"".join(parts)))

    def pod(self, owner, number, cpu, memory, kind="Deployment", site="a", reset_at=None):
        where, pod = {"namespace": "shop", "site": site}, f"{owner}-5d8f-{number}"
        cpu, memory, ones = np.ma.asarray(cpu) * np.ones(COUNT), np.ma.asarray(memory) * np.ones(COUNT), np.ones(COUNT)
        seconds = np.ma.cumsum(cpu * 60)
        if reset_at:
            seconds[reset_at:] -= seconds[reset_at - 1]
        self.add("container_cpu_usage_seconds_total", seconds, pod=pod, container="main", **where)
        self.add("container_memory_working_set_bytes", memory, pod=pod, container="main", **where)
        through = {
            "Deployment": ("ReplicaSet", "kube_replicaset_owner", "replicaset"),
            "CronJob": ("Job", "kube_job_owner", "job_name"),
        }
        if kind in through:
            between, metric, label = through[kind]
            if number == 0:
                self.add(metric, ones, 4, owner_kind=kind, owner_name=owner, **{label: f"{owner}-5d8f"}, **where)
            kind, owner = between, f"{owner}-5d8f"
        self.add("kube_pod_owner", ones, 4, pod=pod, owner_kind=kind, owner_name=owner, **where)
        return {"pod": pod, "container": "main", **where}


def metrics():
    found, minute = Metrics(), np.arange(COUNT)
    for number in (0, 1):
        found.pod("web", number, WEB_CPU[number], WEB_MEMORY[number])
    found.pod("web", 0, 0.3, 700 * MI, site=ODD)
    found.pod("web-api", 0, 1.5, 3000 * MI)
    for name, metric in (("on-cpu", "cpu"), ("on-queue", "s0-rabbitmq-jobs")):
        found.pod(name, 0, 0.1, 100 * MI)
        hpa, recent = (
            {"horizontalpodautoscaler": f"of-{name}", "namespace": "shop", "site": "a"},
            only(1, minute > COUNT - 9),
        )
        found.add(
            "kube_horizontalpodautoscaler_info",
            recent,
            scaletargetref_kind="Deployment",
            scaletargetref_name=name,
            **hpa,
        )
        found.add("kube_horizontalpodautoscaler_spec_target_metric", recent, metric_name=metric, **hpa)
    found.pod("db", 0, 0.1, 100 * MI, kind="StatefulSet", reset_at=15_000)
    found.pod("report", 0, only(0.1, HOUR == 22), only(100 * MI, HOUR == 22), kind="CronJob")
    found.pod("young", 0, only(0.4, minute > COUNT - 600), only(100 * MI, minute > COUNT - 600))
    found.pod("patchy", 0, only(0.01, HOUR >= 16), only(20 * MI, HOUR >= 16))
    found.pod("garbled", 0, only(0.01, HOUR < 1), only(np.nan, HOUR < 1))
    killed = found.pod("leaky", 0, 0.1, 120 * MI)
    found.add(
        "kube_pod_container_status_last_terminated_reason", only(1, WEEKDAY == 2), 4, reason="OOMKilled", **killed
    )
    found.add("kube_pod_container_resource_limits", only(256 * MI, WEEKDAY == 2), 4, resource="memory", **killed)
    for number in range(4):
        found.pod(
            "office", number, noisy(np.where((HOUR >= 9) & (HOUR < 17) & (WEEKDAY < 5), 0.2, 0.02), number), 99 * MI
        )
    return _as_snappy(b"".join(found.series))


@contextmanager
def serving(programs, folder):
    (folder / "prometheus.yml").write_text("{}")
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    options = [f"--web.listen-address={address}", "--web.enable-remote-write-receiver"]
    # The block that is being written takes samples only from its own span of time.
    options += ["--storage.tsdb.min-block-duration=60d", "--storage.tsdb.max-block-duration=60d"]
    with closing(Processes(folder)) as processes:
        processes.start("prometheus", [programs / "prometheus", *options])
        written = Request(f"http://{address}/api/v1/write", metrics(), {"Content-Encoding": "snappy"})

        def is_ready():
            processes.require_running()
            try:
                with urlopen(f"http://{address}/-/ready", timeout=5):
                    return True
            except OSError:
                return False

        until(is_ready)
        urlopen(written, timeout=60).close()
        yield f"http://{address}"


def nightly(name="report"):
    return job(name) | {
        "kind": "CronJob",
        "spec": {"schedule": "0 22 * * *", "jobTemplate": {"spec": job(name)["spec"]}},
    }


def watch(fleet, url, cluster="a", site="a", nodes=8):
    pool = {"name": "general", "nodes": nodes, "node": {"cpu": 8, "memory": "32Gi"}}
    price = {"cpu": 0.04, "memory": 0.005}
    fleet.cluster(cluster, prometheus={"url": url, "labels": {"site": site}}, pools=[pool | {"price": price}])


def runs(fleet, name, *manifests, **spec):
    fleet.intent(name, *(manifests or [deployment(name, image=f"{name}:1")]), namespace="shop", **spec)


def recommend(fleet, *arguments, history="7d3h", **options):
    """By default from little more history than it takes to shrink, which halves the time."""
    arguments = (*arguments, "--history", history) if history else arguments
    return fleet.run("recommend", "--until", END.isoformat(), *arguments, **{"repo": fleet.root} | options)


def advice(fleet, *arguments, **options):
    """The only recommendation."""
    (found,) = recommend(fleet, *arguments, **options).json["recommendations"]
    return found
