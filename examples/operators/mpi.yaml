# What the MPI operator makes with --gang-scheduling=scheduler-plugins-scheduler.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: pi
spec:
  minMember: 2
  minResources: {cpu: "2"}
  scheduleTimeoutSeconds: 0
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-launcher
  labels:
    scheduling.x-k8s.io/pod-group: pi
spec:
  schedulerName: scheduler-plugins-scheduler
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-worker-0
  labels:
    scheduling.x-k8s.io/pod-group: pi
spec:
  schedulerName: scheduler-plugins-scheduler
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
