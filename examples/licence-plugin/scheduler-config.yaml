apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: yunikorn
    plugins:
      multiPoint:
        enabled:
          - name: Licence
    pluginConfig:
      - name: Licence
        args:
          seatsPerNode: 2
