# A built-in template on every cluster, smaller in staging. A change goes there first, and on once approved.
apiVersion: reconciler/v1
kind: Intent
metadata:
  name: storefront
  labels: {team: retail}
spec:
  namespace: shop
  source: {template: web-service}
  values:
    image: ghcr.io/stefanprodan/podinfo:6.7.0
    port: 9898
    healthPath: /healthz
    runAsUser: 100
    host: shop.${{ cluster.values.domain }}
    envFrom:
      - configMapRef: {name: regional-config}
  flavor: medium
  replicas: 3
  placement:
    selector: {}
  dependsOn: [regional-config]
  rollout: {policy: standard}
  overrides:
    - clusters: [staging]
      flavor: small
      replicas: 1
      values:
        env: {PODINFO_LEVEL: debug}
