apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: ring}
spec: {minMember: 3}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ring}
spec:
  parallelism: 3
  template:
    metadata:
      labels: {scheduling.x-k8s.io/pod-group: ring, yunikorn.apache.org/queue: root.research}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "5"}}}]
