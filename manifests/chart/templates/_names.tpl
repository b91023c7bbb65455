{{- define "misplaced.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "misplaced.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "misplaced.labels" -}}
{{ include "misplaced.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The chart's labels merged with the user's, which take precedence. Takes `root` and `labels`. */}}
{{- define "misplaced.mergedLabels" -}}
{{- mergeOverwrite (include "misplaced.labels" .root | fromYaml) (.labels | default dict) | toYaml -}}
{{- end }}

{{/* The metadata of a namespaced object. Takes `root`, and optionally the user's `labels`. */}}
{{- define "misplaced.metadata" -}}
metadata:
  name: {{ include "misplaced.name" .root }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "misplaced.mergedLabels" . | nindent 4 }}
{{- end }}

{{- define "misplaced.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}
