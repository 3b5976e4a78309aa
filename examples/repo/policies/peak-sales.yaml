# Move these times around today to see it hold a change. With `windows` in their place, it would hold each weekend.
apiVersion: reconciler/v1
kind: Freeze
metadata: {name: peak-sales}
spec:
  clusterSelector: {matchLabels: {env: prod}}
  intents: {matchLabels: {team: retail}}
  from: "2099-11-27T00:00:00Z"
  until: "2099-12-01T00:00:00Z"
  reason: The busiest days of the year
