apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: four-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.example.com, count: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: big
  labels: {yunikorn.apache.org/queue: root.research, yunikorn.apache.org/app-id: big}
spec:
  resourceClaims: [{name: gpus, resourceClaimTemplateName: four-gpus}]
  containers: [{name: main, image: "registry.k8s.io/pause:3.10", resources: {claims: [{name: gpus}], requests: {cpu: "8"}}}]
