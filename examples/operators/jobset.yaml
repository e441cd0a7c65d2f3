# A JobSet makes no group. Write one, and name it in the pod template of each replicated Job.
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  name: sweep
spec:
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-workers-0-0
  labels:
    jobset.sigs.k8s.io/job-index: "0"
spec:
  schedulerName: yunikorn
  schedulingGroup: {podGroupName: sweep}
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: sweep-workers-1-0
  labels:
    jobset.sigs.k8s.io/job-index: "1"
spec:
  schedulerName: yunikorn
  schedulingGroup: {podGroupName: sweep}
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
