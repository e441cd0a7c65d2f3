# A pod with two GPUs of its own, and two pods that share one.
# On a real cluster, replace gpu.example.com with your driver's DeviceClass.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-gpus
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: trainer
spec:
  schedulerName: yunikorn
  terminationGracePeriodSeconds: 2
  resourceClaims:
    - name: gpus
      resourceClaimTemplateName: two-gpus
  containers:
    - name: trainer
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: "1"
        claims:
          - name: gpus
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: shared-gpu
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
  name: inference
spec:
  replicas: 2
  selector:
    matchLabels:
      app: inference
  template:
    metadata:
      labels:
        app: inference
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 2
      resourceClaims:
        - name: gpu
          resourceClaimName: shared-gpu
      containers:
        - name: server
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: 500m
            claims:
              - name: gpu
