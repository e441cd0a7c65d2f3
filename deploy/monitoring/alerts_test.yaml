# For `promtool test rules`. Each case asks which alerts fire.
rule_files: [alerts.yaml]
tests:
  - name: a healthy pair
    interval: 1m
    input_series:
      - {series: 'bridle_leader{pod="a"}', values: 1x30}
      - {series: 'bridle_leader{pod="b"}', values: 0x30}
      - {series: 'bridle_last_progress_timestamp_seconds{pod="a"}', values: 0+60x30}
      - {series: 'bridle_last_progress_timestamp_seconds{pod="b"}', values: 0x30}
      - {series: 'bridle_rollbacks_total{step="Bind"}', values: 0+1x30}
      - {series: bridle_pods_bound_total, values: 0+100x30}
      - {series: 'bridle_drift_total{kind="pod"}', values: 3x30}
      - {series: bridle_config_valid, values: 1x30}
      - {series: bridle_admission_certificate_expiry_timestamp_seconds, values: 2592000x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: nothing runs
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="BridleNoLeader"}', value: 1}

  - name: a leader with every fault
    interval: 1m
    input_series:
      - {series: bridle_leader, values: 1x30}
      - {series: bridle_last_progress_timestamp_seconds, values: 0x30}
      - {series: 'bridle_rollbacks_total{step="Bind"}', values: 0+1x30}
      - {series: bridle_pods_bound_total, values: 0x30}
      - {series: 'bridle_drift_total{kind="pod"}', values: 0x25 1x5}
      - {series: bridle_config_valid, values: 0x30}
      - {series: bridle_admission_certificate_expiry_timestamp_seconds, values: 864000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BridleSchedulingStalled"}', value: 1}
          - {labels: '{alertname="BridleRollbackRateHigh"}', value: 1}
          - {labels: '{alertname="BridleDrift"}', value: 1}
          - {labels: '{alertname="BridleConfigurationRefused"}', value: 1}
          - {labels: '{alertname="BridleCertificateExpiring"}', value: 1}

  - name: busy queues that get their turn
    interval: 1m
    input_series:
      - {series: bridle_leader, values: 1x70}
      - {series: 'bridle_queue_resources{queue="root.a",resource="gpu",state="owed"}', values: 4x24 stale 4x24 stale 4x18}
      - {series: 'bridle_queue_resources{queue="root.a",resource="gpu",state="waiting"}', values: 400x70}
      - {series: 'bridle_queue_oldest_waiting_seconds{queue="root.a"}', values: 0+60x70}
      - {series: 'bridle_queue_resources{queue="root",resource="gpu",state="held"}', values: 8x70}
      - {series: 'bridle_queue_resources{queue="root",resource="gpu",state="max"}', values: 64x70}
    promql_expr_test:
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: queues that stay in trouble through a takeover
    interval: 1m
    input_series:
      - {series: bridle_leader, values: 1x70}
      - {series: 'bridle_queue_resources{pod="a",queue="root.a",resource="gpu",state="owed"}', values: 4x55 stale}
      - {series: 'bridle_queue_resources{pod="b",queue="root.a",resource="gpu",state="owed"}', values: _x56 4x14}
      - {series: 'bridle_queue_oldest_waiting_seconds{queue="root.a"}', values: 43200+60x70}
      - {series: 'bridle_queue_resources{queue="root",resource="gpu",state="held"}', values: 16x70}
      - {series: 'bridle_queue_resources{queue="root",resource="gpu",state="max"}', values: 64x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="BridleQueueBelowGuarantee"}', value: 1}
          - {labels: '{alertname="BridleQueueWaitLong"}', value: 1}
          - {labels: '{alertname="BridleHeldRoomIdle"}', value: 1}
