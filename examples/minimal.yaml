# kubectl create secret generic tdengine --from-file=tdengine-password=PASSWORD_FILE
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata:
  name: fleet
spec:
  source:
    kafka: {brokers: ["kafka:9092"], topics: [vehicle.raw]}
  tdengine: {url: "ws://tdengine:6041", database: vehicle, credentialsSecret: tdengine}
