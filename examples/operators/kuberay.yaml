# What KubeRay makes with --batch-scheduler=volcano: a head and its workers, all at once.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: ray-demo-pg
spec:
  minMember: 2
  minResources: {cpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: demo-head
  annotations:
    scheduling.k8s.io/group-name: ray-demo-pg
    volcano.sh/task-spec: headgroup
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: demo-worker
  annotations:
    scheduling.k8s.io/group-name: ray-demo-pg
    volcano.sh/task-spec: workers
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
