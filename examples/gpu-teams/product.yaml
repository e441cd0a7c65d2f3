# The product team asks for its guaranteed share. See queues.yaml.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: product-gpu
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
  name: product
spec:
  replicas: 4
  selector:
    matchLabels:
      team: product
  template:
    metadata:
      labels:
        team: product
        yunikorn.apache.org/app-id: product
        yunikorn.apache.org/queue: root.product
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 1
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: product-gpu
      containers:
        - name: worker
          image: registry.k8s.io/pause:3.10
          resources:
            claims:
              - name: gpu
