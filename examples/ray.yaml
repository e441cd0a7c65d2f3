# A Ray cluster's pods, shaped as KubeRay makes them, with pause in the place of Ray.
# The head and three workers start together, or not at all within ten minutes.
# Any of them may come first, so each carries the whole gang.
apiVersion: v1
kind: Pod
metadata:
  name: ray-head
  labels:
    applicationId: ray
    ray.io/node-type: head
  annotations:
    yunikorn.apache.org/task-group-name: headgroup
    yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=600
    yunikorn.apache.org/task-groups: |
      [
        {"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1", "memory": "2Gi"}},
        {"name": "workers", "minMember": 3, "minResource": {"cpu": "2", "memory": "4Gi"}}
      ]
spec:
  schedulerName: yunikorn
  terminationGracePeriodSeconds: 1
  containers:
    - name: ray-head
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: "1"
          memory: 2Gi
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: ray-worker
spec:
  replicas: 3
  selector:
    matchLabels:
      applicationId: ray
      ray.io/node-type: worker
  template:
    metadata:
      labels:
        applicationId: ray
        ray.io/node-type: worker
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=600
        yunikorn.apache.org/task-groups: |
          [
            {"name": "headgroup", "minMember": 1, "minResource": {"cpu": "1", "memory": "2Gi"}},
            {"name": "workers", "minMember": 3, "minResource": {"cpu": "2", "memory": "4Gi"}}
          ]
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 1
      containers:
        - name: ray-worker
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
