apiVersion: v1
kind: Pod
metadata:
  name: notebook
  labels: {yunikorn.apache.org/queue: root.research}
spec:
  nodeSelector: {kubernetes.io/hostname: n1}
  containers: [{name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}]
