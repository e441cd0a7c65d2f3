# Three pods of one application. With no queue file, they run in a queue named
# after their namespace.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
        yunikorn.apache.org/app-id: web
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
