# Clusters hold objects in this form, so every later release must read this file as it is.
apiVersion: bridle.dev/v1alpha1
kind: UserUsage
metadata:
  name: 2026-01-31.0
  labels:
    bridle.dev/day: "20260131"
day: "2026-01-31"
countedUntil: "2026-01-31T12:00:00.000000Z"
totals:
  - queue: root.product
    user: bob
    seconds: {cpu: 1800.5, memory: 100000000000000000000, pods: 3600}
  - queue: root.research
    user: alice
    seconds: {cpu: 14400, memory: 61847529062400, nvidia.com/gpu: 28800, pods: 3600}
