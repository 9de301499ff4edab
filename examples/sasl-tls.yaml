# Kafka with SCRAM over TLS and a private authority, and TDengine over TLS with a user of its own.
#
# kubectl create secret generic kafka \
#   --from-file=kafka-password=PASSWORD_FILE --from-file=kafka-ca.crt=CA_FILE
# kubectl create secret generic tdengine --from-file=tdengine-password=PASSWORD_FILE
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata:
  name: secure-fleet
spec:
  source:
    kafka:
      brokers: ["kafka-0.kafka:9093", "kafka-1.kafka:9093"]
      topics: [vehicle.raw]
      sasl:
        mechanism: SCRAM-SHA-512
        username: history-writer
        credentialsSecret: kafka
      tls:
        caSecret: kafka
  tdengine:
    url: wss://tdengine.example:443
    database: vehicle
    user: history_writer
    credentialsSecret: tdengine
