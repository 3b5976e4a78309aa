# Prometheus rules. With the Prometheus operator, this is the spec of a PrometheusRule.
groups:
  - name: reconciler
    rules:
      - alert: ReconcilerHasNoLeader
        expr: max(reconciler_leader) == 0 or absent(reconciler_leader)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No controller is deciding.}
      - alert: ReconcilerCannotUseGit
        expr: reconciler_git_up == 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Drift is still repaired, but pushes, rollouts and failovers wait."}
      - alert: ReconcilerRefusesTheLatestCommit
        expr: reconciler_commit_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: An earlier commit stays in force. See reconcile status.}
      - alert: ReconcilerClusterUnreachable
        expr: reconciler_cluster_reachable == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.cluster }} cannot be synced."}
      - alert: ReconcilerIntentStopped
        expr: reconciler_intent_condition{condition=~"held|failed|failing"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.intent }}: {{ $labels.condition }}. See reconcile status."}
      - alert: ReconcilerTargetsFailing
        expr: sum by (cluster) (reconciler_targets{sync="Failed"} or reconciler_targets{health="Degraded"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Targets on {{ $labels.cluster }} have failed or are degraded."}
      - alert: ReconcilerFightsAnotherWriter
        expr: sum by (cluster) (rate(reconciler_changes_total{action="update"}[10m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Something keeps undoing repairs on {{ $labels.cluster }}. See ignoreDifferences."}
