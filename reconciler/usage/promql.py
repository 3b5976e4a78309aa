"""The queries for one container of one workload, over the metrics of cAdvisor and kube-state-metrics.

Pods are found through their owners. By name, `web` would also get the pods of `web-api`.
"""

import json
from collections.abc import Mapping

from msgspec import Struct

# For a kind that makes its pods through another: that kind, its metric, and the label with its name.
_THROUGH = {
    "Deployment": ("ReplicaSet", "kube_replicaset_owner", "replicaset"),
    "CronJob": ("Job", "kube_job_owner", "job_name"),
}


class Queries(Struct, frozen=True):
    namespace: str
    kind: str
    name: str
    container: str
    labels: Mapping[str, str]

    @property
    def busiest_cpu(self) -> str:
        return f"max({self._cpu})"

    @property
    def total_cpu(self) -> str:
        return f"sum({self._cpu})"

    @property
    def memory(self) -> str:
        used = self._of_container("container_memory_working_set_bytes")
        # A minute holds no sample where scrapes are further apart.
        return f"max((max_over_time({used}[1m]) or {used}) and on (pod) {self._pods()})"

    @property
    def killed_at(self) -> str:
        """The memory limit of pods that were last killed for their memory, or 0 where it is not known."""
        killed = self._of_container("kube_pod_container_status_last_terminated_reason", reason="OOMKilled")
        limit = self._of_container("kube_pod_container_resource_limits", resource="memory")
        return (
            f"max((({limit} and on (pod) ({killed} == 1)) or on (pod) ({killed} == 1) * 0) and on (pod) {self._pods()})"
        )

    @property
    def autoscalers(self) -> str:
        """The workload's HorizontalPodAutoscalers, including those that KEDA creates."""
        return self._series(
            "kube_horizontalpodautoscaler_info", scaletargetref_kind=self.kind, scaletargetref_name=self.name
        )

    @property
    def cpu_autoscalers(self) -> str:
        on_cpu = self._series("kube_horizontalpodautoscaler_spec_target_metric", metric_name="cpu")
        return f"{self.autoscalers} and on (horizontalpodautoscaler) {on_cpu}"

    def resets(self, seconds: int) -> str:
        counter = self._of_container("container_cpu_usage_seconds_total")
        return f"sum(resets({counter}[{seconds}s]) and on (pod) {self._pods(seconds)})"

    @property
    def _cpu(self) -> str:
        counter = self._of_container("container_cpu_usage_seconds_total")
        # A container has two series just after a restart, and wherever two jobs scrape one kubelet.
        return f"max by (pod) (irate({counter}[5m])) and on (pod) {self._pods()}"

    def _pods(self, within: int | None = None) -> str:
        def owned(metric: str, **labels: str) -> str:
            series = self._series(metric, **labels)
            return f"last_over_time({series}[{within}s])" if within else series

        if self.kind == "Pod":
            return owned("kube_pod_owner", pod=self.name)
        if self.kind not in _THROUGH:
            return owned("kube_pod_owner", owner_kind=self.kind, owner_name=self.name)
        kind, metric, label = _THROUGH[self.kind]
        between = owned(metric, owner_kind=self.kind, owner_name=self.name)
        as_owners = f'label_replace({between}, "owner_name", "$1", "{label}", "(.+)")'
        return f"({owned('kube_pod_owner', owner_kind=kind)} and on (owner_name) {as_owners})"

    def _of_container(self, metric: str, **labels: str) -> str:
        return self._series(metric, container=self.container, **labels)

    def _series(self, metric: str, **labels: str) -> str:
        pairs = (*self.labels.items(), ("namespace", self.namespace), *labels.items())
        # PromQL reads every escape that JSON writes, but for surrogate pairs.
        return metric + "{" + ",".join(f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in pairs) + "}"
