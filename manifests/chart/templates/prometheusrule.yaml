{{- if .Values.prometheusRule.enabled }}
{{- $cluster := .Values.clusterLabel }}
{{- $workload := print (include "misplaced.labelPrefix" .) "namespace, workload_kind, workload" }}
{{- $perWorkload := printf "max by (%s, %s)" $cluster $workload }}
{{- $onWorkload := printf "on (%s, %s)" $cluster $workload }}
{{- $audit := dict "cluster" $cluster "current" "misplaced_current:bool" }}
{{- $resilience := dict "cluster" $cluster "current" "misplaced_resilience_current:bool" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "misplaced.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  groups:
    # One group, because each rule reads the series and the alerts of those above it.
    - name: misplaced
      interval: {{ .Values.prometheusRule.interval }}
      rules:
        # Present for each replica whose audit results are current.
        - record: instance:misplaced_current:bool
          expr: |-
            {{ include "misplaced.currentReplicas" (dict "label" $cluster "selector" "") }}
        # 1 if the cluster has such a replica, 0 if it has only others.
        - record: cluster:misplaced_current:bool
          expr: |-
            group by ({{ $cluster }}) (instance:misplaced_current:bool) or 0 * group by ({{ $cluster }}) (misplaced_synced)
        # The same two for the resilience results.
        - record: instance:misplaced_resilience_current:bool
          expr: |-
            instance:misplaced_current:bool
              and on ({{ $cluster }}, instance) misplaced_workloads
              unless on ({{ $cluster }}, instance) time() - misplaced_resilience_timestamp_seconds > 300
        - record: cluster:misplaced_resilience_current:bool
          expr: |-
            group by ({{ $cluster }}) (instance:misplaced_resilience_current:bool)
            or
            0 * group by ({{ $cluster }}) (misplaced_resilience_enabled == 1 or misplaced_resilience_timestamp_seconds)
        # These five keep their last value for ten minutes when a cluster has no current replica.
        {{- include "misplaced.resultRecord" (merge (dict
          "record" "workload_check:misplaced_pods:max" "metric" "misplaced_pods" "by" (print $workload ", check, severity")) $audit) }}
        {{- include "misplaced.resultRecord" (merge (dict
          "record" "workload:misplaced_stranded_pods:max" "metric" "misplaced_stranded_pods" "by" $workload) $audit) }}
        {{- include "misplaced.resultRecord" (merge (dict
          "record" "workload:misplaced_pending_pods:max" "metric" "misplaced_pending_pods" "by" (print $workload ", fixed_by_new_node")) $audit) }}
        {{- include "misplaced.resultRecord" (merge (dict
          "record" "workload_scenario:misplaced_workload_risk:max" "metric" "misplaced_workload_risk"
          "by" (print $workload ", scenario, outcome, fixed_by_new_node")) $resilience) }}
        {{- include "misplaced.resultRecord" (merge (dict
          "record" "workload:misplaced_workload_single_replica:max" "metric" "misplaced_workload_single_replica" "by" $workload) $resilience) }}
        # Since when the workload has had an unschedulable pod without interruption.
        - record: workload:misplaced_pending_since:timestamp
          expr: |-
            {{ $perWorkload }} (workload:misplaced_pending_since:timestamp and {{ $onWorkload }} workload:misplaced_pending_pods:max > 0)
            or
            0 * {{ $perWorkload }} (workload:misplaced_pending_pods:max > 0) + time()

        {{- include "misplaced.alert" (dict "root" . "key" "stranded"
          "expr" (print $perWorkload ` (workload:misplaced_stranded_pods:max) > 0`)
          "summary" "Pods would stay Pending if they were restarted."
          "description" (print "WORKLOAD IN_CLUSTER fails " (include "misplaced.failedChecks" (dict "root" . "matcher" ""))
            ", and has {{ $value }} pod(s) that no node fits. Do not delete them. Run: misplaced audit -n NAMESPACE -o wide")) }}

        {{- /* An alert yields to another only once that one fires, so that the other's `for` is not a gap. */}}
        {{- $unlessFiring := printf "\nunless %s ALERTS{alertname=%%q, alertstate=\"firing\"}" $onWorkload }}
        {{- include "misplaced.alert" (dict "root" . "key" "violation"
          "expr" (print $perWorkload ` (workload_check:misplaced_pods:max{severity="violation"}) > 0` (printf $unlessFiring "MisplacedStranded"))
          "summary" "Pods run where their own required rules forbid."
          "description" (print "WORKLOAD IN_CLUSTER has at least {{ $value }} pod(s) in violation of "
            (include "misplaced.failedChecks" (dict "root" . "matcher" `, severity="violation"`)) ". Run: misplaced audit -n NAMESPACE")) }}

        {{- include "misplaced.alert" (dict "root" . "key" "singleDomain"
          "expr" (print $perWorkload ` (workload_check:misplaced_pods:max{check="SingleDomain"}) > 0`)
          "summary" "Every replica of a workload is on one node or in one zone."
          "description" "WORKLOAD IN_CLUSTER asks to be spread out, but all of its pods share one domain. Run: misplaced audit -n NAMESPACE --check SingleDomain") }}

        {{- include "misplaced.alert" (dict "root" . "key" "skewedSpread"
          "expr" (print $perWorkload ` (workload_check:misplaced_pods:max{check="TopologySpread"}) > 0`)
          "summary" "A workload is spread more unevenly than its maxSkew allows."
          "description" "WORKLOAD IN_CLUSTER has {{ $value }} pod(s) in a domain that exceeds maxSkew. Run: misplaced audit -n NAMESPACE --check TopologySpread") }}

        {{- $belowMinimum := print $perWorkload ` (workload_scenario:misplaced_workload_risk:max{scenario=%q, outcome=~"Down|Interrupted"})`
          "\nunless " $onWorkload " workload:misplaced_workload_single_replica:max" (printf $unlessFiring "MisplacedSingleDomain") }}
        {{- include "misplaced.alert" (dict "root" . "key" "singlePointOfFailure"
          "expr" (printf $belowMinimum "node")
          "summary" "The failure of one node would take a replicated workload down."
          "description" "WORKLOAD IN_CLUSTER would fall below its minimum of Ready pods if one node failed. Run: misplaced resilience -n NAMESPACE") }}

        {{- include "misplaced.alert" (dict "root" . "key" "zoneRisk"
          "expr" (printf $belowMinimum "zone")
          "summary" "The failure of one zone would take a replicated workload down."
          "description" "WORKLOAD IN_CLUSTER would fall below its minimum of Ready pods if one zone failed. Run: misplaced resilience -n NAMESPACE") }}

        {{- $blocked := print $perWorkload ` (workload_scenario:misplaced_workload_risk:max{scenario=%q, outcome="Blocked", fixed_by_new_node="false"})` }}
        {{- include "misplaced.alert" (dict "root" . "key" "drainBlocked"
          "expr" (printf $blocked "drain")
          "summary" "A workload would block the drain of a node."
          "description" "WORKLOAD IN_CLUSTER would block a drain or be left with a Pending pod, and a new node would not help. Run: misplaced resilience -n NAMESPACE") }}

        {{- include "misplaced.alert" (dict "root" . "key" "rolloutBlocked"
          "expr" (printf $blocked "rollout")
          "summary" "The next rollout of a workload would not finish."
          "description" "WORKLOAD IN_CLUSTER cannot finish a rollout, and a new node would not help. Run: misplaced resilience -n NAMESPACE") }}

        {{- /*
        It fires without a delay if another alert of the workload has just resolved, because a pod that goes Pending
        has no finding. `for` cannot express that, so the expression compares a timestamp with its earlier value.
        */}}
        {{- $since := "workload:misplaced_pending_since:timestamp" }}
        {{- include "misplaced.alert" (dict "root" . "key" "unschedulable" "exprHasDelay" true
          "expr" (join "\n" (list
            (printf "max by (%s, %s, fixed_by_new_node) (workload:misplaced_pending_pods:max) > 0" $cluster $workload)
            (printf "and %s (" $onWorkload)
            (printf "  %s == %s offset %s" $since $since .Values.prometheusRule.alerts.unschedulable.for)
            "  or"
            `  max_over_time(ALERTS{alertname=~"Misplaced.+", alertstate="firing"}[10m])`
            `    unless ALERTS{alertname=~"Misplaced.+", alertname!="MisplacedUnschedulable", alertstate="firing"}`
            ")"))
          "summary" "Pods are Pending because no node is feasible."
          "description" `WORKLOAD IN_CLUSTER has {{ $value }} unschedulable pod(s). {{ if eq $labels.fixed_by_new_node "true" }}A new node would fix it: check the autoscaler.{{ else }}No new node is known to fix it.{{ end }} Run: misplaced audit -n NAMESPACE`) }}

        {{- /* The last value, not the present one: a pod in a crash loop has no series between its restarts. */}}
        {{- include "misplaced.alert" (dict "root" . "key" "blind"
          "expr" (printf "max by (%s) (last_over_time(cluster:misplaced_current:bool[10m])) == 0" $cluster)
          "summary" "The placement auditor has no current results."
          "description" "No replica of misplaced IN_CLUSTER has current results for pods, nodes and namespaces, so drift goes unnoticed. Its log names the cause.") }}

        {{- include "misplaced.alert" (dict "root" . "key" "resilienceStale"
          "expr" (printf "max by (%s) (cluster:misplaced_resilience_current:bool) == 0 and on (%s) cluster:misplaced_current:bool == 1" $cluster $cluster)
          "summary" "The placement auditor has no current resilience results."
          "description" "No replica of misplaced IN_CLUSTER has current resilience results, so new risks go unnoticed. Check misplaced_optional_synced and its log.") }}

        {{- $seen := printf "max_over_time(cluster:misplaced_current:bool[%s])" (include "misplaced.absenceWindow" .) }}
        {{- $absent := list
          (printf "group by (%s) (%s) unless on (%s) misplaced_synced" $cluster $seen $cluster)
          (printf "absent(misplaced_synced) unless on () %s" $seen) }}
        {{- range .Values.prometheusRule.expectedClusters }}
        {{- $absent = append $absent (printf "absent(misplaced_synced{%s=%q})" $cluster .) }}
        {{- end }}
        {{- include "misplaced.alert" (dict "root" . "key" "absent"
          "expr" (join "\nor\n" $absent)
          "summary" "Prometheus gets no metrics from the placement auditor."
          "description" "No replica of misplaced IN_CLUSTER is being scraped, so drift goes unnoticed. Check its pods and its scrape target.") }}

        {{- if .Values.serviceMonitor.honorLabels }}
        {{- include "misplaced.alert" (dict "root" . "key" "labelsRenamed"
          "expr" (printf `group by (%s) ({__name__=~"misplaced_(pods|pending_pods|workload_risk)", exported_namespace!=""})` $cluster)
          "summary" "Placement alerts name the wrong namespace."
          "description" "The scrape of misplaced IN_CLUSTER replaces the namespace of each finding with the auditor's own. Set honorLabels on it, or set serviceMonitor.honorLabels=false in the chart.") }}
        {{- end }}
{{- end }}
