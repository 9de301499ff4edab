# Cases for `promtool test rules`, one sample a minute. In each, the fleet `bad` has the trouble and
# the fleet `good` comes close to it. test_alerts.py fills in each alert's summary and severity.
- alert: HistoryWriterOffsetsExpired
  series:
    vehicle_history_expired_offsets_total{namespace="n",writer="bad",topic="t"}: 0x69 500x100
    vehicle_history_expired_offsets_total{namespace="n",writer="new",topic="t"}: _x70 40x100
    vehicle_history_expired_offsets_total{namespace="n",writer="good",topic="t"}: 0x170
  quiet: [69m, 135m]
  fires:
    71m:
      - labels: {namespace: n, writer: bad, topic: t}
        description: n/bad lost about 500 offsets of t to retention in the last hour.
      - labels: {namespace: n, writer: new, topic: t}
        description: n/new lost about 40 offsets of t to retention in the last hour.

- alert: HistoryWriterDeadLetters
  series:
    vehicle_history_dead_letters_total{namespace="n",writer="bad",reason="r"}: 2x39 5x30
    vehicle_history_dead_letters_total{namespace="n",writer="new",reason="r"}: _x40 1x30
    # An old count, with ten minutes of failed scrapes in it.
    vehicle_history_dead_letters_total{namespace="n",writer="good",reason="r"}: 7x16 stale _x9 7x50
  quiet: [39m, 60m]
  fires:
    41m:
      - labels: {namespace: n, writer: bad, reason: r}
        description: n/bad wrote about 3 dead letters for the reason r in the last 15 minutes.
      - labels: {namespace: n, writer: new, reason: r}
        description: n/new wrote about 1 dead letters for the reason r in the last 15 minutes.

- alert: HistoryWriterStoreDown
  series:
    vehicle_history_backoff_level{namespace="n",writer="bad",pod="a"}: 0 1 4 6 7 0 0
    vehicle_history_backoff_level{namespace="n",writer="bad",pod="b"}: 0x6
    vehicle_history_backoff_level{namespace="n",writer="good"}: 0 2 0 1 0 1 0
  quiet: [2m, 6m]
  fires:
    3m:
      - labels: {namespace: n, writer: bad}
        description: Writes of n/bad keep failing. Messages wait at the broker.

- alert: HistoryWriterNoReadyWorker
  series:
    vehicle_history_ready{namespace="n",writer="bad",pod="a"}: 0x7 1
    vehicle_history_ready{namespace="n",writer="good",pod="a"}: 0x8
    vehicle_history_ready{namespace="n",writer="good",pod="b"}: 1x8
    history_operator_writer_ready{namespace="system",writer_namespace="n",writer="good"}: 0x8
    history_operator_writer_ready{namespace="system",writer_namespace="n",writer="podless"}: 0x7 1
    history_operator_writer_ready{namespace="system",writer_namespace="n",writer="stopped"}: 0x8
    history_operator_writer_degraded{namespace="system",writer_namespace="n",writer="good"}: 1x8
    history_operator_writer_degraded{namespace="system",writer_namespace="n",writer="podless"}: 1x8
    history_operator_writer_degraded{namespace="system",writer_namespace="n",writer="stopped"}: 0x8
  quiet: [4m, 8m]
  fires:
    6m:
      - labels: {namespace: n, writer: bad}
        description: n/bad stores nothing. Its Ready condition names the cause.
      - labels: {namespace: n, writer: podless}
        description: n/podless stores nothing. Its Ready condition names the cause.

- alert: HistoryWriterLagGrowing
  series:
    vehicle_history_kafka_lag{namespace="n",writer="bad",partition="0"}: 60000+3000x30
    vehicle_history_kafka_lag{namespace="n",writer="bad",partition="1"}: 60000+3000x30
    vehicle_history_kafka_lag{namespace="n",writer="good"}: 9000000-6000x30
    vehicle_history_kafka_lag{namespace="n",writer="small"}: 0+100x30
  quiet: [14m]
  fires:
    25m:
      - labels: {namespace: n, writer: bad}
        description: The lag of n/bad grows by 100 messages a second.

- alert: HistoryWriterMessageStuck
  series:
    vehicle_history_oldest_unstored_age_seconds{namespace="n",writer="bad"}: 0+60x7 0
    vehicle_history_oldest_unstored_age_seconds{namespace="n",writer="good"}: 0+60x3 0x4
  quiet: [5m, 8m]
  fires:
    7m:
      - labels: {namespace: n, writer: bad}
        description: A worker of n/bad has held a message for 7m 0s.

- alert: HistoryWriterSlowFlushes
  series:
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="bad",status="success",le="1000"}: 0x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="bad",status="success",le="2000"}: 0+60x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="bad",status="success",le="+Inf"}: 0+60x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="good",status="success",le="1000"}: 0+60x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="good",status="success",le="+Inf"}: 0+60x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="idle",status="success",le="1000"}: 0x20
    vehicle_history_batch_flush_duration_ms_bucket{namespace="n",writer="idle",status="success",le="+Inf"}: 0x20
  quiet: [10m]
  fires:
    20m:
      - labels: {namespace: n, writer: bad}
        description: The p99 of flush latency of n/bad is 1990 ms.

- alert: HistoryWriterDegraded
  series:
    history_operator_writer_degraded{namespace="system",writer_namespace="n",writer="bad"}: 1x17 0
    history_operator_writer_degraded{namespace="system",writer_namespace="n",writer="good"}: 1x10 0x8
  quiet: [14m, 18m]
  fires:
    16m:
      - labels: {namespace: n, writer: bad}
        description: The Degraded condition of n/bad names the cause.

- alert: HistoryWriterRolledBack
  series:
    history_operator_rollout_decisions_total{namespace="system",writer_namespace="n",writer="bad",action="RollBack"}: 0x4 1x40
    history_operator_rollout_decisions_total{namespace="system",writer_namespace="n",writer="good",action="RollBack"}: 0x45
    history_operator_rollout_decisions_total{namespace="system",writer_namespace="n",writer="good",action="StepUp"}: 0+1x45
  quiet: [4m, 40m]
  fires:
    6m:
      - labels: {namespace: n, writer: bad}
        description: The events of n/bad give the figures behind it.

- alert: HistoryOperatorDown
  series:
    history_operator_leader{pod="a"}: 1x9 stale
    history_operator_leader{pod="b"}: 0x19 1
  quiet: [9m, 14m, 20m]
  fires:
    16m:
      - labels: {}
        description: Workers keep writing, but edits are not applied and nothing can roll back.

- alert: HistoryOperatorReconcileErrors
  series:
    history_operator_reconciles_total{namespace="bad",result="error"}: 0+1x20 20x10
    history_operator_reconciles_total{namespace="good",result="error"}: 0 3x30
    history_operator_reconciles_total{namespace="good",result="success"}: 0+6x30
  quiet: [10m, 30m]
  fires:
    18m:
      - labels: {namespace: bad}
        description: The log of the operator in bad says on which resource.
