# What Volcano's Job controller makes. It creates the pods only once the group's phase has left Pending.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: tf
spec:
  minMember: 2
  minTaskMember: {ps: 1, worker: 1}
  minResources: {count/pods: "2", pods: "2", cpu: "2", requests.cpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: tf-ps-0
  annotations:
    scheduling.k8s.io/group-name: tf
    volcano.sh/task-spec: ps
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: tf-worker-0
  annotations:
    scheduling.k8s.io/group-name: tf
    volcano.sh/task-spec: worker
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
