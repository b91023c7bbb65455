{{- if .Values.dashboard.enabled }}
{{- $dashboard := include "misplaced.dashboard" . | fromYaml }}
{{- with $dashboard.Error }}{{ fail . }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "misplaced.name" . }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "misplaced.mergedLabels" (dict "root" . "labels" .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  misplaced.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
