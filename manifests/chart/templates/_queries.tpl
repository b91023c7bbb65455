{{/*
PromQL for the replicas whose audit results are current, by cluster and instance. A replica with a stale
cache still serves its last results, and one that has just synced may not have published any yet.
Takes the cluster `label` and a `selector` for it, which may be empty.
*/}}
{{- define "misplaced.currentReplicas" -}}
min by ({{ .label }}, instance) (misplaced_synced{{ .selector }}) == 1 and on ({{ .label }}, instance) misplaced_findings{{ .selector }}
{{- end }}

{{/* How long a cluster counts as absent after its last scrape. */}}
{{- define "misplaced.absenceWindow" }}1d{{ end }}

{{/* Without honorLabels, Prometheus puts this prefix before the `namespace` and `pod` labels of a series. */}}
{{- define "misplaced.labelPrefix" }}{{ if not .Values.serviceMonitor.honorLabels }}exported_{{ end }}{{ end }}
