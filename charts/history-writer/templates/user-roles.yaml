{{- if and .Values.rbac.create .Values.rbac.aggregate .Values.crd.install }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "history-writer.qualifiedName" . }}-view
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [historywriter.io]
    resources: [historywriters, historywriters/status, historywriters/scale]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "history-writer.qualifiedName" . }}-edit
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [historywriter.io]
    resources: [historywriters, historywriters/scale]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
