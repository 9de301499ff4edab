# KEDA sets the number of workers from the group's lag, through the /scale subresource.
# `workers` is left out, so that applying this file again does not undo KEDA's choice.
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata:
  name: scaled-fleet
spec:
  source:
    kafka: {brokers: ["kafka.default.svc:9092"], topics: [vehicle.raw], groupId: vehicle-history}
  tdengine: {url: "ws://tdengine:6041", database: vehicle, credentialsSecret: tdengine}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: scaled-fleet
spec:
  scaleTargetRef:
    apiVersion: historywriter.io/v1alpha1
    kind: HistoryWriter
    name: scaled-fleet
  minReplicaCount: 2
  # At most the topic's partitions: a worker beyond that has nothing to read.
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change of size is a rebalance, during which the rollout holds. Larger batches are
      # cheaper than more pods, so the rollout gets a few intervals first.
      behavior:
        scaleUp: {stabilizationWindowSeconds: 600}
        scaleDown: {stabilizationWindowSeconds: 1800}
  triggers:
    - type: kafka
      metadata:
        # KEDA connects from its own namespace, so the name is qualified.
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: vehicle-history
        topic: vehicle.raw
        lagThreshold: "50000"
        offsetResetPolicy: earliest
