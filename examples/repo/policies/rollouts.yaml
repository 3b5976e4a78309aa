# A change must be healthy in staging, and approved with `reconcile approve`, before production gets it.
apiVersion: reconciler/v1
kind: RolloutPolicy
metadata: {name: standard}
spec:
  waves:
    - name: staging
      selector: {matchLabels: {env: staging}}
    - name: prod
      selector: {matchLabels: {env: prod}}
      approval: true
  onFailure: rollback
---
# The same, with a soak and a check. The sandbox runs no pods and has no Prometheus, so no intent here names this one.
apiVersion: reconciler/v1
kind: RolloutPolicy
metadata: {name: monitored}
spec:
  waves:
    - name: staging
      selector: {matchLabels: {env: staging}}
      soak: 10m
      checks:
        - name: errors
          query: |
            (sum(rate(http_requests_total{namespace="${{ intent.namespace }}", status=~"5.."}[2m])) or vector(0))
            / sum(rate(http_requests_total{namespace="${{ intent.namespace }}"}[2m]))
          max: 0.01
    - name: prod
      selector: {matchLabels: {env: prod}}
      approval: true
  onFailure: rollback
