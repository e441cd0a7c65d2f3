# The research team borrows every GPU while product is idle. See queues.yaml.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: research-gpu
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: research
spec:
  replicas: 8
  selector:
    matchLabels:
      team: research
  template:
    metadata:
      labels:
        team: research
        yunikorn.apache.org/app-id: research
        yunikorn.apache.org/queue: root.research
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: research-gpu
      containers:
        - name: worker
          image: registry.k8s.io/pause:3.10
          resources:
            claims:
              - name: gpu
