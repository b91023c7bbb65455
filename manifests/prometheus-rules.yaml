# Rendered from manifests/chart by scripts/render-manifests. Edit the chart, not this file.
groups:
  # One group, because each rule reads the series and the alerts of those above it.
  - name: misplaced
    interval: 30s
    rules:
      # Present for each replica whose audit results are current.
      - record: instance:misplaced_current:bool
        expr: |-
          min by (cluster, instance) (misplaced_synced) == 1 and on (cluster, instance) misplaced_findings
      # 1 if the cluster has such a replica, 0 if it has only others.
      - record: cluster:misplaced_current:bool
        expr: |-
          group by (cluster) (instance:misplaced_current:bool) or 0 * group by (cluster) (misplaced_synced)
      # The same two for the resilience results.
      - record: instance:misplaced_resilience_current:bool
        expr: |-
          instance:misplaced_current:bool
            and on (cluster, instance) misplaced_workloads
            unless on (cluster, instance) time() - misplaced_resilience_timestamp_seconds > 300
      - record: cluster:misplaced_resilience_current:bool
        expr: |-
          group by (cluster) (instance:misplaced_resilience_current:bool)
          or
          0 * group by (cluster) (misplaced_resilience_enabled == 1 or misplaced_resilience_timestamp_seconds)
      # These five keep their last value for ten minutes when a cluster has no current replica.
      - record: workload_check:misplaced_pods:max
        expr: |-
          max by (cluster, namespace, workload_kind, workload, check, severity) (
            misplaced_pods and on (cluster, instance) instance:misplaced_current:bool
            or
            workload_check:misplaced_pods:max
              and on (cluster) max_over_time(cluster:misplaced_current:bool[10m]) == 1
              unless on (cluster) cluster:misplaced_current:bool == 1
          )
      - record: workload:misplaced_stranded_pods:max
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (
            misplaced_stranded_pods and on (cluster, instance) instance:misplaced_current:bool
            or
            workload:misplaced_stranded_pods:max
              and on (cluster) max_over_time(cluster:misplaced_current:bool[10m]) == 1
              unless on (cluster) cluster:misplaced_current:bool == 1
          )
      - record: workload:misplaced_pending_pods:max
        expr: |-
          max by (cluster, namespace, workload_kind, workload, fixed_by_new_node) (
            misplaced_pending_pods and on (cluster, instance) instance:misplaced_current:bool
            or
            workload:misplaced_pending_pods:max
              and on (cluster) max_over_time(cluster:misplaced_current:bool[10m]) == 1
              unless on (cluster) cluster:misplaced_current:bool == 1
          )
      - record: workload_scenario:misplaced_workload_risk:max
        expr: |-
          max by (cluster, namespace, workload_kind, workload, scenario, outcome, fixed_by_new_node) (
            misplaced_workload_risk and on (cluster, instance) instance:misplaced_resilience_current:bool
            or
            workload_scenario:misplaced_workload_risk:max
              and on (cluster) max_over_time(cluster:misplaced_resilience_current:bool[10m]) == 1
              unless on (cluster) cluster:misplaced_resilience_current:bool == 1
          )
      - record: workload:misplaced_workload_single_replica:max
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (
            misplaced_workload_single_replica and on (cluster, instance) instance:misplaced_resilience_current:bool
            or
            workload:misplaced_workload_single_replica:max
              and on (cluster) max_over_time(cluster:misplaced_resilience_current:bool[10m]) == 1
              unless on (cluster) cluster:misplaced_resilience_current:bool == 1
          )
      # Since when the workload has had an unschedulable pod without interruption.
      - record: workload:misplaced_pending_since:timestamp
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload:misplaced_pending_since:timestamp and on (cluster, namespace, workload_kind, workload) workload:misplaced_pending_pods:max > 0)
          or
          0 * max by (cluster, namespace, workload_kind, workload) (workload:misplaced_pending_pods:max > 0) + time()
      - alert: MisplacedStranded
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload:misplaced_stranded_pods:max) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pods would stay Pending if they were restarted.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} fails {{ range $index, $series := printf `workload_check:misplaced_pods:max{cluster=%q, namespace=%q, workload_kind=%q, workload=%q}` $labels.cluster $labels.namespace $labels.workload_kind $labels.workload | query | sortByLabel "check" }}{{ if $index }}, {{ end }}{{ $series.Labels.check }}{{ end }}, and has {{ $value }} pod(s) that no node fits. Do not delete them. Run: misplaced audit -n {{ $labels.namespace }} -o wide
      - alert: MisplacedViolation
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_check:misplaced_pods:max{severity="violation"}) > 0
          unless on (cluster, namespace, workload_kind, workload) ALERTS{alertname="MisplacedStranded", alertstate="firing"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pods run where their own required rules forbid.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} has at least {{ $value }} pod(s) in violation of {{ range $index, $series := printf `workload_check:misplaced_pods:max{cluster=%q, namespace=%q, workload_kind=%q, workload=%q, severity="violation"}` $labels.cluster $labels.namespace $labels.workload_kind $labels.workload | query | sortByLabel "check" }}{{ if $index }}, {{ end }}{{ $series.Labels.check }}{{ end }}. Run: misplaced audit -n {{ $labels.namespace }}
      - alert: MisplacedSingleDomain
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_check:misplaced_pods:max{check="SingleDomain"}) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Every replica of a workload is on one node or in one zone.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} asks to be spread out, but all of its pods share one domain. Run: misplaced audit -n {{ $labels.namespace }} --check SingleDomain
      - alert: MisplacedSinglePointOfFailure
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_scenario:misplaced_workload_risk:max{scenario="node", outcome=~"Down|Interrupted"})
          unless on (cluster, namespace, workload_kind, workload) workload:misplaced_workload_single_replica:max
          unless on (cluster, namespace, workload_kind, workload) ALERTS{alertname="MisplacedSingleDomain", alertstate="firing"}
        for: 1h
        labels:
          severity: info
        annotations:
          summary: The failure of one node would take a replicated workload down.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} would fall below its minimum of Ready pods if one node failed. Run: misplaced resilience -n {{ $labels.namespace }}
      - alert: MisplacedZoneRisk
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_scenario:misplaced_workload_risk:max{scenario="zone", outcome=~"Down|Interrupted"})
          unless on (cluster, namespace, workload_kind, workload) workload:misplaced_workload_single_replica:max
          unless on (cluster, namespace, workload_kind, workload) ALERTS{alertname="MisplacedSingleDomain", alertstate="firing"}
        for: 1h
        labels:
          severity: info
        annotations:
          summary: The failure of one zone would take a replicated workload down.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} would fall below its minimum of Ready pods if one zone failed. Run: misplaced resilience -n {{ $labels.namespace }}
      - alert: MisplacedDrainBlocked
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_scenario:misplaced_workload_risk:max{scenario="drain", outcome="Blocked", fixed_by_new_node="false"})
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A workload would block the drain of a node.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} would block a drain or be left with a Pending pod, and a new node would not help. Run: misplaced resilience -n {{ $labels.namespace }}
      - alert: MisplacedRolloutBlocked
        expr: |-
          max by (cluster, namespace, workload_kind, workload) (workload_scenario:misplaced_workload_risk:max{scenario="rollout", outcome="Blocked", fixed_by_new_node="false"})
        for: 1h
        labels:
          severity: info
        annotations:
          summary: The next rollout of a workload would not finish.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} cannot finish a rollout, and a new node would not help. Run: misplaced resilience -n {{ $labels.namespace }}
      - alert: MisplacedUnschedulable
        expr: |-
          max by (cluster, namespace, workload_kind, workload, fixed_by_new_node) (workload:misplaced_pending_pods:max) > 0
          and on (cluster, namespace, workload_kind, workload) (
            workload:misplaced_pending_since:timestamp == workload:misplaced_pending_since:timestamp offset 15m
            or
            max_over_time(ALERTS{alertname=~"Misplaced.+", alertstate="firing"}[10m])
              unless ALERTS{alertname=~"Misplaced.+", alertname!="MisplacedUnschedulable", alertstate="firing"}
          )
        labels:
          severity: warning
        annotations:
          summary: Pods are Pending because no node is feasible.
          description: >-
            {{ with $labels.workload }}{{ $labels.workload_kind }} {{ $labels.namespace }}/{{ . }}{{ else }}The set of bare pods in {{ $labels.namespace }}{{ end }}{{ with $labels.cluster }} in cluster {{ . }}{{ end }} has {{ $value }} unschedulable pod(s). {{ if eq $labels.fixed_by_new_node "true" }}A new node would fix it: check the autoscaler.{{ else }}No new node is known to fix it.{{ end }} Run: misplaced audit -n {{ $labels.namespace }}
      - alert: MisplacedBlind
        expr: |-
          max by (cluster) (last_over_time(cluster:misplaced_current:bool[10m])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The placement auditor has no current results.
          description: >-
            No replica of misplaced{{ with $labels.cluster }} in cluster {{ . }}{{ end }} has current results for pods, nodes and namespaces, so drift goes unnoticed. Its log names the cause.
      - alert: MisplacedResilienceStale
        expr: |-
          max by (cluster) (cluster:misplaced_resilience_current:bool) == 0 and on (cluster) cluster:misplaced_current:bool == 1
        for: 5m
        labels:
          severity: info
        annotations:
          summary: The placement auditor has no current resilience results.
          description: >-
            No replica of misplaced{{ with $labels.cluster }} in cluster {{ . }}{{ end }} has current resilience results, so new risks go unnoticed. Check misplaced_optional_synced and its log.
      - alert: MisplacedAbsent
        expr: |-
          group by (cluster) (max_over_time(cluster:misplaced_current:bool[1d])) unless on (cluster) misplaced_synced
          or
          absent(misplaced_synced) unless on () max_over_time(cluster:misplaced_current:bool[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets no metrics from the placement auditor.
          description: >-
            No replica of misplaced{{ with $labels.cluster }} in cluster {{ . }}{{ end }} is being scraped, so drift goes unnoticed. Check its pods and its scrape target.
      - alert: MisplacedLabelsRenamed
        expr: |-
          group by (cluster) ({__name__=~"misplaced_(pods|pending_pods|workload_risk)", exported_namespace!=""})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Placement alerts name the wrong namespace.
          description: >-
            The scrape of misplaced{{ with $labels.cluster }} in cluster {{ . }}{{ end }} replaces the namespace of each finding with the auditor's own. Set honorLabels on it, or set serviceMonitor.honorLabels=false in the chart.
