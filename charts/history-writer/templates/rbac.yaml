{{- if .Values.rbac.create }}
{{- $kind := ternary "ClusterRole" "Role" (empty .Values.watchNamespace) }}
{{- $name := include "history-writer.qualifiedName" . }}
{{- $lease := include "history-writer.fullname" . }}
{{- $account := dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" (include "history-writer.serviceAccountName" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
rules:
  - apiGroups: [historywriter.io]
    resources: [historywriters]
    verbs: [list, watch]
  - apiGroups: [historywriter.io]
    resources: [historywriters/status]
    verbs: [patch]
  # Needed to name a HistoryWriter as an owner. The operator sets no finalizer.
  - apiGroups: [historywriter.io]
    resources: [historywriters/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  # A new annotation makes the kubelet refresh the pod's ConfigMap volume at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # The kubelet's events name a missing Secret, so the operator needs no right to Secrets.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  {{- list $account | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $lease }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
rules:
  # Kubernetes cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $lease }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $lease }}-lease
subjects:
  {{- list $account | toYaml | nindent 2 }}
{{- end }}
