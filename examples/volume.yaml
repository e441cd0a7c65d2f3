# A pod whose volume comes from the default StorageClass. If that class waits for
# the first consumer, as the sandbox's does, the volume is made on the pod's node.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  schedulerName: yunikorn
  terminationGracePeriodSeconds: 2
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data
  containers:
    - name: database
      image: registry.k8s.io/pause:3.10
      resources:
        requests:
          cpu: "1"
          memory: 1Gi
      volumeMounts:
        - name: data
          mountPath: /var/lib/data
