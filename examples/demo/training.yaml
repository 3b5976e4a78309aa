# Somebody else's workload, which the fleet's repository knows nothing of.
apiVersion: apps/v1
kind: Deployment
metadata: {name: training, namespace: default}
spec:
  replicas: 3
  selector: {matchLabels: {app: training}}
  template:
    metadata: {labels: {app: training}}
    spec:
      nodeSelector: {pool: general}
      containers:
        - name: main
          image: registry.example.com/research/training:1.0
          resources: {requests: {cpu: 2100m}}
