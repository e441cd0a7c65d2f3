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

  - name: bridle-queues
    rules:
      - alert: BridleQueueBelowGuarantee
        expr: max by (queue, resource) (bridle_queue_resources{state="owed"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has waited for 30 minutes for {{ $labels.resource }} that it is guaranteed.
          description: >-
            `kubectl bridle queues` shows who borrows, and `kubectl bridle why` says why a job of the queue does
            not preempt. Look for guarantees that add up to more than the cluster, fences, disruption
            budgets, and a job that is larger than what is left of the guarantee.

      - alert: BridleQueueWaitLong
        expr: max by (queue) (bridle_queue_oldest_waiting_seconds) > 12 * 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A job in queue {{ $labels.queue }} has waited for more than 12 hours.
          description: >-
            `kubectl bridle jobs` gives its place in line, and `kubectl bridle why` what holds it.
            A job that could never fit waits until its owner deletes it.

      - alert: BridleHeldRoomIdle
        expr: >-
          max by (resource) (bridle_queue_resources{queue="root", state="held"})
          / max by (resource) (bridle_queue_resources{queue="root", state="max"}) > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the cluster's {{ $labels.resource }} has stood idle for an hour, held for waiting jobs.
          description: >-
            Group bridle_queue_resources{state="held"} by queue. `kubectl bridle why` names the pods in the way of
            that queue's first job. Jobs with a time limit can use held room meanwhile, and
            service.holdTimeout says when a hold gives way.
