# By the inventory, us-1 has room for this and is the cheapest.
apiVersion: reconciler/v1
kind: Intent
metadata: {name: search}
spec:
  source: {template: web-service}
  values: {image: "registry.example.com/shop/search:2.1.0"}
  flavor: large
  replicas: 2
  placement:
    selector: {matchLabels: {env: prod}}
    count: 1
    policy: cheapest
