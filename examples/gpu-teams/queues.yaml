# Two teams share eight GPUs. Each is guaranteed four, may borrow the rest, and
# wins its four back by preemption.
#
#   kubectl cordon node-3                               # leaves eight of the sandbox's twelve
#   kubectl apply -n yunikorn -f examples/gpu-teams/queues.yaml
#   kubectl apply -f examples/gpu-teams/research.yaml   # takes all eight
#   kubectl apply -f examples/gpu-teams/product.yaml    # wins four back
#
# On a real cluster, replace gpu.example.com with your driver's DeviceClass.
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
          - name: fixed
            value: root.default
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: research
                properties:
                  preemption.delay: 2s
                resources:
                  guaranteed:
                    deviceclass.resource.kubernetes.io/gpu.example.com: 4
              - name: product
                properties:
                  preemption.delay: 2s
                resources:
                  guaranteed:
                    deviceclass.resource.kubernetes.io/gpu.example.com: 4
              - name: default
