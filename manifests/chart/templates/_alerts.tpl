{{/*
One alerting rule, unless it is disabled. Takes `root`, its `key` in prometheusRule.alerts, `expr`, `summary`
and `description`, and `exprHasDelay` if `expr` implements the alert's `for` itself.
WORKLOAD, NAMESPACE and IN_CLUSTER in the description are replaced by the alert's labels.
*/}}
{{- define "misplaced.alert" -}}
{{- $values := .root.Values.prometheusRule -}}
{{- $settings := get $values.alerts .key -}}
{{- if $settings.enabled -}}
{{- $name := print "Misplaced" (title .key) -}}
{{- $cluster := printf "{{ with $labels.%s }} in cluster {{ . }}{{ end }}" .root.Values.clusterLabel -}}
{{- $namespace := printf "{{ $labels.%snamespace }}" (include "misplaced.labelPrefix" .root) -}}
{{- $workload := "{{ with $labels.workload }}{{ $labels.workload_kind }} NAMESPACE/{{ . }}{{ else }}The set of bare pods in NAMESPACE{{ end }}" }}
        - alert: {{ $name }}
          expr: |-
            {{- .expr | nindent 12 }}
          {{- if not .exprHasDelay }}
          for: {{ $settings.for }}
          {{- end }}
          labels:
            {{- merge (dict "severity" $settings.severity) $values.alertLabels | toYaml | nindent 12 }}
          annotations:
            summary: {{ .summary }}
            description: >-
              {{ .description | replace "WORKLOAD" $workload | replace "NAMESPACE" $namespace | replace " IN_CLUSTER" $cluster }}
            {{- with $values.runbookUrl }}
            runbook_url: {{ print . "#" (lower $name) | quote }}
            {{- end }}
{{- end }}
{{- end }}

{{/*
A notification template that lists the checks that the alert's workload fails. They are not a label, so
that a workload has one alert, whose `for` does not restart when its checks change.
Takes `root`, and a `matcher` that follows the workload's and may be empty.
*/}}
{{- define "misplaced.failedChecks" -}}
{{- $cluster := .root.Values.clusterLabel -}}
{{- $namespace := print (include "misplaced.labelPrefix" .root) "namespace" -}}
{{- $selector := printf "%s=%%q, %s=%%q, workload_kind=%%q, workload=%%q%s" $cluster $namespace .matcher -}}
{{- $query := printf "printf `workload_check:misplaced_pods:max{%s}` $labels.%s $labels.%s $labels.workload_kind $labels.workload" $selector $cluster $namespace -}}
{{- printf `{{ range $index, $series := %s | query | sortByLabel "check" }}{{ if $index }}, {{ end }}{{ $series.Labels.check }}{{ end }}` $query -}}
{{- end }}

{{/*
A rule that records `metric` by the labels in `by`, from the replicas in instance:`current`. While a cluster
has none, it repeats its own last value for up to ten minutes, so that a restart neither resolves an alert
nor resets its `for`. That is longer than the `for` of MisplacedBlind, and shorter than MisplacedViolation's.
*/}}
{{- define "misplaced.resultRecord" }}
        - record: {{ .record }}
          expr: |-
            max by ({{ .cluster }}, {{ .by }}) (
              {{ .metric }} and on ({{ .cluster }}, instance) instance:{{ .current }}
              or
              {{ .record }}
                and on ({{ .cluster }}) max_over_time(cluster:{{ .current }}[10m]) == 1
                unless on ({{ .cluster }}) cluster:{{ .current }} == 1
            )
{{- end }}
