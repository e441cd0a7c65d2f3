# Pods that each need a licence seat, and read its number from their environment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: solver
spec:
  replicas: 3
  selector:
    matchLabels:
      applicationId: solver
  template:
    metadata:
      labels:
        applicationId: solver
        example.com/needs-licence: "true"
    spec:
      schedulerName: yunikorn
      containers:
        - name: solver
          image: registry.k8s.io/pause:3.7
          env:
            - name: LICENCE_SEAT
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['example.com/licence-seat']
