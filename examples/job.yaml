# A Job of six pods, three at a time. It asks for a queue of queues/two-teams.yaml;
# with no queue file it runs in a queue named after its namespace.
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  completions: 6
  parallelism: 3
  template:
    metadata:
      labels:
        yunikorn.apache.org/app-id: report
        yunikorn.apache.org/queue: root.team-a
      annotations:
        sandbox.bridle/run-for: 1s # The sandbox runs no containers, and ends the pod by this.
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
        - name: report
          image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1
          command: [sleep, "1"]
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
