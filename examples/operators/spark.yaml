# What the Spark operator makes with batchScheduler: volcano. Spark's own VolcanoFeatureStep makes the same
# from its template. Only minResources tells of the two executors that the driver will create.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: spark-pi-pg
spec:
  minMember: 1
  minResources: {cpu: "3"}
---
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-driver
  labels:
    spark-app-selector: spark-pi
    spark-role: driver
  annotations:
    scheduling.k8s.io/group-name: spark-pi-pg
spec:
  schedulerName: volcano
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
