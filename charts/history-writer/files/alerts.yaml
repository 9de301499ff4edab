# A Prometheus rule file as it stands. Each alert has an entry in docs/runbook.md.
# Workers' series need the target labels `namespace` and `writer`, which the PodMonitor sets.
# The chart's `threshold` replaces the number after the `>` that ends an expression.
groups:
  - name: history-writer.workers
    rules:
      # A counter that first appears above zero has no increase, so a new series counts whole.
      - alert: HistoryWriterOffsetsExpired
        expr: >-
          sum by (namespace, writer, topic) (
            (vehicle_history_expired_offsets_total
              unless last_over_time(vehicle_history_expired_offsets_total[1d] offset 1h))
            or increase(vehicle_history_expired_offsets_total[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before they were stored.
          description: >-
            {{ $labels.namespace }}/{{ $labels.writer }} lost about {{ $value | humanize }} offsets
            of {{ $labels.topic }} to retention in the last hour.

      - alert: HistoryWriterDeadLetters
        expr: >-
          sum by (namespace, writer, reason) (
            (vehicle_history_dead_letters_total
              unless last_over_time(vehicle_history_dead_letters_total[1d] offset 15m))
            or increase(vehicle_history_dead_letters_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages were kept as dead letters.
          description: >-
            {{ $labels.namespace }}/{{ $labels.writer }} wrote about {{ $value | humanize }} dead
            letters for the reason {{ $labels.reason }} in the last 15 minutes.

      - alert: HistoryWriterStoreDown
        expr: max by (namespace, writer) (vehicle_history_backoff_level) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: TDengine is not taking writes.
          description: >-
            Writes of {{ $labels.namespace }}/{{ $labels.writer }} keep failing. Messages wait at
            the broker.

      # A pod that never starts exports nothing, so the operator's view counts too.
      # A fleet that was scaled to zero is not degraded.
      - alert: HistoryWriterNoReadyWorker
        expr: >-
          max by (namespace, writer) (
            vehicle_history_ready
            or label_replace(
              history_operator_writer_ready and history_operator_writer_degraded == 1,
              "namespace", "$1", "writer_namespace", "(.*)"
            )
          ) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker can read and write.
          description: >-
            {{ $labels.namespace }}/{{ $labels.writer }} stores nothing. Its Ready condition names
            the cause.

      - alert: HistoryWriterLagGrowing
        expr: >-
          deriv(sum by (namespace, writer) (vehicle_history_kafka_lag)[10m:30s]) >= 0
          and sum by (namespace, writer) (vehicle_history_kafka_lag) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog is large and not falling.
          description: >-
            The lag of {{ $labels.namespace }}/{{ $labels.writer }} grows by
            {{ $value | humanize }} messages a second.

      - alert: HistoryWriterMessageStuck
        expr: max by (namespace, writer) (vehicle_history_oldest_unstored_age_seconds) > 120
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: A received message is still not stored.
          description: >-
            A worker of {{ $labels.namespace }}/{{ $labels.writer }} has held a message for
            {{ $value | humanizeDuration }}.

      - alert: HistoryWriterSlowFlushes
        expr: >-
          histogram_quantile(0.99, sum by (namespace, writer, le) (
            rate(vehicle_history_batch_flush_duration_ms_bucket{status="success"}[5m])
          )) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Batches are slow to store.
          description: >-
            The p99 of flush latency of {{ $labels.namespace }}/{{ $labels.writer }} is
            {{ $value | printf "%.0f" }} ms.

  # Here the target's `namespace` is the operator's own, and the resource's takes its place.
  - name: history-writer.operator
    rules:
      - alert: HistoryWriterDegraded
        expr: >-
          max by (namespace, writer) (label_replace(
            history_operator_writer_degraded, "namespace", "$1", "writer_namespace", "(.*)"
          )) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A HistoryWriter needs attention.
          description: >-
            The Degraded condition of {{ $labels.namespace }}/{{ $labels.writer }} names the cause.

      - alert: HistoryWriterRolledBack
        expr: >-
          sum by (namespace, writer) (label_replace(
            increase(history_operator_rollout_decisions_total{action="RollBack"}[30m]),
            "namespace", "$1", "writer_namespace", "(.*)"
          )) > 0
        labels: {severity: info}
        annotations:
          summary: The batch size went back to the first step.
          description: >-
            The events of {{ $labels.namespace }}/{{ $labels.writer }} give the figures behind it.

      - alert: HistoryOperatorDown
        expr: absent(history_operator_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No operator is acting.
          description: Workers keep writing, but edits are not applied and nothing can roll back.

      - alert: HistoryOperatorReconcileErrors
        expr: >-
          sum by (namespace) (increase(history_operator_reconciles_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing.
          description: The log of the operator in {{ $labels.namespace }} says on which resource.
