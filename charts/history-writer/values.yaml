# One image holds the operator and the worker. Build it from the Dockerfile and push it.
image:
  # Required, such as registry.example/history-writer.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., which is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the release's namespace and in every HistoryWriter's.
  pullSecrets: []

# The one namespace whose HistoryWriters this release runs. Empty: all of them.
watchNamespace: ""

crd:
  # Turn off in every release but one, if a cluster has several.
  install: true

rbac:
  create: true
  # Let the built-in roles view, edit and admin cover HistoryWriters. It goes with crd.install.
  aggregate: true

serviceAccount:
  create: true
  # Empty: the release's full name.
  name: ""

# The operator's pods. One acts; any others stand by.
replicas: 1
logLevel: info
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 256Mi}
extraEnv: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# Requests and limits of workers whose HistoryWriter sets none. Empty: the operator's defaults.
workerResources: {}

# A HistoryWriter in the watched namespace, or else the release's. It is made if spec is set.
# To add it in the same install as the CRD, use Helm 4 and --wait.
writer:
  name: fleet
  spec: {}

# A PodMonitor for the operator and one for the workers. Needs the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 30s
  # Labels that your Prometheus selects PodMonitors by.
  labels: {}

# A PrometheusRule with the alerts of files/alerts.yaml. Needs the Prometheus Operator.
alerts:
  enabled: false
  labels: {}
  # Where you publish docs/runbook.md. Each alert then links to its entry.
  runbookUrl: ""
  # Changes by alert name, such as
  # HistoryWriterLagGrowing: {enabled: true, threshold: 50000, for: 30m, severity: critical}
  overrides: {}

# files/dashboard.json in a ConfigMap, for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
