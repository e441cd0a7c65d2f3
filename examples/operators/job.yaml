# A Job whose four pods start together. The Job controller makes the PodGroup, if the cluster has
# the feature gates GenericWorkload and WorkloadWithJob, and serves scheduling.k8s.io/v1beta1.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 4
  completions: 6
  completionMode: Indexed
  scheduling:
    schedulingPolicy:
      gang: {}
  template:
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - {name: main, image: "registry.k8s.io/pause:3.10", resources: {requests: {cpu: "1"}}}
