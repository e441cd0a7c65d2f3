# A Spark driver, as spark-submit makes it, with pause in the place of Spark.
# It starts only once there is room for itself and two executors.
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-driver
  labels:
    spark-app-selector: spark-pi # the application id
    spark-role: driver
  annotations:
    yunikorn.apache.org/task-group-name: spark-driver
    yunikorn.apache.org/schedulingPolicyParameters: gangSchedulingStyle=Hard placeholderTimeoutInSeconds=300
    # Memory includes Spark's overhead: a pod larger than its placeholder cannot take its room.
    yunikorn.apache.org/task-groups: |
      [
        {"name": "spark-driver", "minMember": 1, "minResource": {"cpu": "1", "memory": "1408Mi"}},
        {"name": "spark-executor", "minMember": 2, "minResource": {"cpu": "1", "memory": "2432Mi"}}
      ]
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
    - name: spark-kubernetes-driver
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: "1"
          memory: 1408Mi
---
# A real driver creates its executors itself. Play its part once it runs:
#   kubectl scale replicaset spark-pi-exec --replicas 2
# The first two take the placeholders' room. Any more are scheduled like other pods.
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: spark-pi-exec
spec:
  replicas: 0
  selector:
    matchLabels:
      spark-app-selector: spark-pi
      spark-role: executor
  template:
    metadata:
      labels:
        spark-app-selector: spark-pi
        spark-role: executor
      annotations:
        yunikorn.apache.org/task-group-name: spark-executor
    spec:
      schedulerName: yunikorn
      terminationGracePeriodSeconds: 1
      containers:
        - name: spark-kubernetes-executor
          image: registry.k8s.io/pause:3.10
          resources:
            requests:
              cpu: "1"
              memory: 2432Mi
