# What LeaderWorkerSet makes for one replica of size 2 with startupPolicy: LeaderReady.
# The leader comes before the group, and the worker only once the leader is ready.
apiVersion: v1
kind: Pod
metadata:
  name: serve-0
  labels:
    leaderworkerset.sigs.k8s.io/worker-index: "0"
  annotations:
    scheduling.k8s.io/group-name: serve-0-rev1
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: serve-0-rev1
spec:
  minMember: 1
  minResources: {cpu: "2"}
