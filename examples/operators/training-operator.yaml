# What training-operator v1 makes for a PyTorchJob with --gang-scheduler-name=volcano.
# It creates the pods only once the group's phase has left Pending.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: mnist
spec:
  minMember: 2
  minResources: {cpu: "2"}
---
apiVersion: v1
kind: Pod
metadata:
  name: mnist-master-0
  annotations:
    scheduling.k8s.io/group-name: mnist
    volcano.sh/task-spec: master
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: mnist-worker-0
  annotations:
    scheduling.k8s.io/group-name: mnist
    volcano.sh/task-spec: worker
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
