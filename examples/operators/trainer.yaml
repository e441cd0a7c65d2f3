# What Kubeflow Trainer makes for a TrainJob whose runtime has podGroupPolicy.coscheduling.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: finetune
spec:
  minMember: 2
  minResources: {cpu: "2"}
  scheduleTimeoutSeconds: 60
---
apiVersion: v1
kind: Pod
metadata:
  name: finetune-node-0-0
  labels:
    scheduling.x-k8s.io/pod-group: finetune
    batch.kubernetes.io/job-completion-index: "0"
spec:
  schedulerName: yunikorn
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: finetune-node-0-1
  labels:
    scheduling.x-k8s.io/pod-group: finetune
    batch.kubernetes.io/job-completion-index: "1"
spec:
  schedulerName: yunikorn
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
