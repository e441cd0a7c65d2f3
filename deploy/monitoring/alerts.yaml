# Prometheus alert rules for one installation of Bridle.
groups:
  - name: bridle
    rules:
      - alert: BridleNoLeader
        expr: absent(bridle_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler replica leads, so no pod is scheduled.
          description: >-
            See whether the yunikorn-scheduler pods run, and read the end of their logs: a refused
            configuration or a missing right is named there. Then look at the Lease yunikorn-scheduler.
            If a replica does lead, Prometheus is not scraping its port 9081.

      - alert: BridleSchedulingStalled
        expr: time() - bridle_last_progress_timestamp_seconds > 60 and bridle_leader == 1
        labels: {severity: critical}
        annotations:
          summary: The leader's scheduling loop has stopped.
          description: >-
            Save /debug/stack from port 9080 now, because the liveness probe restarts the pod after
            service.stallTimeout. Look for CPU throttling, and for a custom plugin that blocks.
            Deleting the pod is safe: a standby takes over, and rebuilds all state.

      - alert: BridleRollbackRateHigh
        expr: >-
          sum(rate(bridle_rollbacks_total[5m]))
          / (sum(rate(bridle_rollbacks_total[5m])) + sum(rate(bridle_pods_bound_total[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of all placements are taken back.
          description: >-
            Group bridle_rollbacks_total by step and plugin, and read the FailedScheduling events, which
            name the node and the cause. Bind points to the API server or another webhook, and PreBind
            to a storage or device driver. The pods are retried without your help.

      - alert: BridleDrift
        expr: sum by (kind) (increase(bridle_drift_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The scheduler's view differed from the cluster's.
          description: >-
            The audit has mended it, and the leader's log says what, under "Drift". Save that and
            /debug/fullstatedump from port 9080 for a bug report. If the alert stays, delete the
            leader's pod: its successor rebuilds all state.

      - alert: BridleConfigurationRefused
        expr: bridle_config_valid == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The scheduler refused a change, and runs on its last good configuration.
          description: >-
            The log names the key and the cause. Mend yunikorn-configs or yunikorn-defaults before any
            scheduler pod restarts, since it may not start on them. `yunikorn-scheduler validate FILE`
            checks a file without a cluster.

      - alert: BridleCertificateExpiring
        expr: bridle_admission_certificate_expiry_timestamp_seconds - time() < 21 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The admission controller has not renewed a certificate that ends within three weeks.
          description: >-
            Renewal was due 30 days before the end, and the controller's log says why it fails. Check that
            the Secret admission-controller-secrets exists, and that the controller may update it.
            Once the certificate has ended, the API server treats the webhook as down.
