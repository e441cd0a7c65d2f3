# The configuration that the plugin mode's image starts with.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: yunikorn
    plugins:
      multiPoint:
        enabled:
          - name: YuniKornPlugin
        disabled:
          - name: DefaultPreemption
