{{- if .Values.writer.spec }}
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata:
  name: {{ .Values.writer.name | quote }}
  namespace: {{ include "history-writer.writerNamespace" . | quote }}
  labels:
    {{- omit (include "history-writer.labels" . | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 4 }}
  annotations:
    # Like any HistoryWriter, it outlives the release.
    helm.sh/resource-policy: keep
    {{- if and .Values.crd.install (not (.Capabilities.APIVersions.Has "historywriter.io/v1alpha1")) }}
    {{- /* Helm 3 would adopt the resource without applying that upgrade's changes to it. */}}
    {{- if hasPrefix "v3." .Capabilities.HelmVersion.Version }}
    {{- fail "Helm 3 cannot add the CRD and a HistoryWriter at once: install without writer.spec, then upgrade with it" }}
    {{- end }}
    # Helm looks up every kind before it creates anything, and this one is not there yet. So a
    # hook creates the resource, marked as the release's own, and the next upgrade adopts it.
    # With --wait, the hook runs only once the API server serves the kind.
    helm.sh/hook: post-install,post-upgrade
    meta.helm.sh/release-name: {{ .Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
    {{- end }}
spec:
  {{- toYaml .Values.writer.spec | nindent 2 }}
{{- end }}
