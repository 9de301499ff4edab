# kubectl create secret generic tdengine --from-file=tdengine-password=PASSWORD_FILE
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata:
  name: nsq-fleet
spec:
  source:
    nsq:
      lookupd: ["nsqlookupd-0.nsqlookupd:4161", "nsqlookupd-1.nsqlookupd:4161"]
      topics: [vehicle.raw]
      channel: history
  tdengine: {url: "ws://tdengine:6041", database: vehicle, credentialsSecret: tdengine}
