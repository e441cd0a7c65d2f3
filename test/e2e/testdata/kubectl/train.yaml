apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.example.com, count: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 2
  template:
    metadata:
      labels: {yunikorn.apache.org/queue: root.product, yunikorn.apache.org/app-id: train}
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/task-groups: >-
          [{"name": "workers", "minMember": 2, "minResource": {"deviceclass.resource.kubernetes.io/gpu.example.com": 2}}]
    spec:
      restartPolicy: Never
      resourceClaims: [{name: gpus, resourceClaimTemplateName: two-gpus}]
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          env: [{name: TOKEN, value: hunter2}]
          resources: {claims: [{name: gpus}]}
