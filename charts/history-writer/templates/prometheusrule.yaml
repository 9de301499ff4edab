{{- if .Values.alerts.enabled }}
{{- $groups := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $unknown := keys .Values.alerts.overrides }}
{{- range $group := $groups }}
  {{- $kept := list }}
  {{- range $rule := $group.rules }}
    {{- $unknown = without $unknown $rule.alert }}
    {{- $override := get $.Values.alerts.overrides $rule.alert | default dict }}
    {{- if hasKey $override "threshold" }}
      {{- $bound := `> \d+\s*$` }}
      {{- if not (regexMatch $bound $rule.expr) }}
        {{- fail (printf "alerts.overrides: %s has no threshold" $rule.alert) }}
      {{- end }}
      {{- $_ := set $rule "expr" (regexReplaceAll $bound $rule.expr (printf "> %d" (int64 $override.threshold))) }}
    {{- end }}
    {{- $_ := mergeOverwrite $rule (pick $override "for") (dict "labels" (pick $override "severity")) }}
    {{- with $.Values.alerts.runbookUrl }}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
    {{- end }}
    {{- if dig "enabled" true $override }}
      {{- $kept = append $kept $rule }}
    {{- end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "alerts.overrides: there is no alert named %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "history-writer.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labelsWith" (list . .Values.alerts.labels) | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
