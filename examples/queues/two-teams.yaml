# Two teams share a cluster of about 16 CPUs and 64 GiB. Each is guaranteed half,
# may borrow idle room up to its maximum, and wins its half back by preemption.
#
#   yunikorn-scheduler validate examples/queues/two-teams.yaml
#   kubectl apply -n <the scheduler's namespace> -f examples/queues/two-teams.yaml
#
# A pod picks its queue with a label: `yunikorn.apache.org/queue: root.team-a`.
# Pods without one go to root.default.
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-configs
data:
  queues.yaml: |
    partitions:
      - name: default
        placementrules:
          - name: provided
            create: false
          - name: fixed
            value: root.default
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: team-a
                resources:
                  guaranteed:
                    vcore: 8
                    memory: 32Gi
                  max:
                    vcore: 12
                    memory: 48Gi
              - name: team-b
                maxapplications: 20
                resources:
                  guaranteed:
                    vcore: 8
                    memory: 32Gi
                  max:
                    vcore: 12
                    memory: 48Gi
              - name: default
