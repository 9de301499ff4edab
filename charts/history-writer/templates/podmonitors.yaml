{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "history-writer.fullname" . }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "history-writer.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "history-writer.fullname" . }}-workers
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespace }}
    matchNames: [{{ quote . }}]
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: history-operator
      app.kubernetes.io/component: worker
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # The alerts and the dashboard tell fleets apart by `namespace` and `writer`.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_historywriter_io_writer]
          targetLabel: writer
{{- end }}
