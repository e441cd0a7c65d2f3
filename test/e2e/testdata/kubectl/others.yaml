# Limits stand in for requests only once the API server has seen them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web, yunikorn.apache.org/queue: root.product}
    spec:
      nodeSelector: {kubernetes.io/hostname: n1}
      containers: [{name: main, image: "registry.k8s.io/pause:3.10", resources: {limits: {cpu: "2"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: huge
  labels: {yunikorn.apache.org/queue: root.research}
spec:
  containers: [{name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "12"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: astray
  labels: {yunikorn.apache.org/queue: root.nowhere}
spec:
  containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]
