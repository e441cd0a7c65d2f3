# The Flink operator makes no group. Put YuniKorn's annotations in the pod templates:
# the JobManager then starts only with room for the TaskManager that it will create.
apiVersion: v1
kind: Pod
metadata:
  name: wordcount
  labels:
    applicationId: wordcount
  annotations:
    yunikorn.apache.org/task-group-name: jobmanager
    yunikorn.apache.org/task-groups: |
      [{"name": "jobmanager", "minMember": 1, "minResource": {"cpu": "1"}},
       {"name": "taskmanager", "minMember": 1, "minResource": {"cpu": "1"}}]
spec:
  schedulerName: yunikorn
  containers:
    - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
