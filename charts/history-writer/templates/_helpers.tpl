{{/* Leaves room for the suffixes that the templates add. */}}
{{- define "history-writer.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where a release's name is not unique. */}}
{{- define "history-writer.qualifiedName" -}}
{{ include "history-writer.fullname" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "history-writer.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "history-writer.labels" -}}
{{ include "history-writer.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The chart's labels and the user's; takes (list $ labels). The chart's win. */}}
{{- define "history-writer.labelsWith" -}}
{{ merge (include "history-writer.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{- define "history-writer.serviceAccountName" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
{{- fail "set serviceAccount.name, since serviceAccount.create is false" -}}
{{- end -}}
{{ .Values.serviceAccount.name | default (include "history-writer.fullname" .) }}
{{- end }}

{{- define "history-writer.image" -}}
{{- with .Values.image -}}
{{- required "set image.repository: no image is published, so build the Dockerfile and push it" .repository -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "history-writer.writerNamespace" -}}
{{ .Values.watchNamespace | default .Release.Namespace }}
{{- end }}
