# ConfigMaps of which release 0.1.0 only warned, and the Lease of a leader that was killed, shortened from 15 seconds.
apiVersion: v1
data: {service.leaderElection: 'true'}
kind: ConfigMap
metadata:
  annotations: {helm.sh/resource-policy: keep, meta.helm.sh/release-name: yunikorn, meta.helm.sh/release-namespace: yunikorn}
  labels: {app: yunikorn, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: bridle}
  name: yunikorn-defaults
---
apiVersion: v1
data:
  admissionController.filtering.noLabelNamespaces: ^(unclosed
  event.requestCapacity: lots
  queues.yaml: |
    partitions:
      - name: default
        placementrules: [{name: provided}]
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: batch
                submitacl: ann, bob
                properties: {owner: ann, preemption.delay: soon}
                childtemplate: {maxapplications: 1}
                resources: {max: {vcore: 24}}
  service.schedulingInterval: 1s
  team.owner: platform
kind: ConfigMap
metadata: {name: yunikorn-configs}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations: {bridle/leader-address: '127.0.0.1:28185'}
  name: yunikorn-scheduler
spec: {acquireTime: '2026-12-29T12:14:42.260648Z', holderIdentity: yunikorn-scheduler-7b8b8f8d84-vhrs7_d9d69a5a-097c-42d8-895f-ed4a71a56bce, leaseDurationSeconds: 2, leaseTransitions: 0, renewTime: '2026-12-29T12:14:58.348922Z'}
