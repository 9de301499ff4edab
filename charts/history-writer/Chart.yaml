apiVersion: v2
name: history-writer
description: An operator for workers that store vehicle telemetry from Kafka or NSQ in TDengine
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [tdengine, kafka, nsq, telemetry, operator]
