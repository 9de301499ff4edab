apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "history-writer.fullname" . }}-operator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "history-writer.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "history-writer.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "history-writer.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "history-writer.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      # A Service named history-operator would otherwise set HISTORY_OPERATOR_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "history-writer.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [history-operator, run]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: HISTORY_OPERATOR_ADDRESS
              value: "[$(POD_IP)]:9465"
            - name: HISTORY_OPERATOR_IDENTITY
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: HISTORY_OPERATOR_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: HISTORY_OPERATOR_LEASE_NAME
              value: {{ include "history-writer.fullname" . | quote }}
            - name: HISTORY_OPERATOR_LOG_LEVEL
              value: {{ .Values.logLevel }}
            - name: HISTORY_OPERATOR_WORKER_IMAGE
              value: {{ include "history-writer.image" . | quote }}
            - name: HISTORY_OPERATOR_WORKER_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            {{- with .Values.image.pullSecrets }}
            - name: HISTORY_OPERATOR_WORKER_PULL_SECRETS
              value: {{ join "," . | quote }}
            {{- end }}
            {{- with .Values.workerResources }}
            - name: HISTORY_OPERATOR_WORKER_RESOURCES
              value: {{ toJson . | quote }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - name: HISTORY_OPERATOR_WATCH_NAMESPACE
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9465}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
