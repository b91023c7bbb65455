{{/* The Grafana dashboard, as YAML. It reads raw series only, so it works without the rules. */}}
{{- define "misplaced.dashboard" -}}
{{- $cluster := .Values.clusterLabel }}
{{- $namespace := print (include "misplaced.labelPrefix" .) "namespace" }}
{{- $pod := print (include "misplaced.labelPrefix" .) "pod" }}
{{- $inCluster := printf `%s=~"$cluster"` $cluster }}
{{- $inNamespace := printf `%s, %s=~"$namespace"` $inCluster $namespace }}
{{- $selected := print $inNamespace `, check=~"$check"` }}
{{- $workload := printf "%s, %s, workload_kind, workload" $cluster $namespace }}

{{- $current := printf "(%s)" (include "misplaced.currentReplicas" (dict "label" $cluster "selector" (printf "{%s}" $inCluster))) }}
{{- $known := printf "group by (%s) (last_over_time(misplaced_synced{%s}[%s]))" $cluster $inCluster (include "misplaced.absenceWindow" .) }}
{{- /* 0 while every selected cluster has a current replica, and otherwise nothing. */}}
{{- $zero := printf "(0 * group(%s) unless on () (%s unless on (%s) %s))" $current $known $cluster $current }}

{{- /* A format for one series as the current replicas see it, counted once. Takes the labels to keep and the series. */}}
{{- $deduplicated := printf "max by (%%s) (%%s and on (%s, instance) %s)" $cluster $current }}
{{- $byCheck := print $workload ", check, severity" }}
{{- $byPod := printf "%s, %s, %s, node, workload_kind, workload, check, severity" $cluster $namespace $pod }}
{{- $findings := printf $deduplicated $byCheck (printf "misplaced_pods{%s}" $selected) }}
{{- $violations := printf $deduplicated $byCheck (printf `misplaced_pods{%s, severity="violation"}` $selected) }}
{{- $advisories := printf $deduplicated $byCheck (printf `misplaced_pods{%s, severity="advisory"}` $selected) }}
{{- $singleDomain := printf $deduplicated $workload (printf `misplaced_pods{%s, check="SingleDomain"}` $inNamespace) }}
{{- $stranded := printf $deduplicated $workload (printf "misplaced_stranded_pods{%s}" $inNamespace) }}
{{- $pods := printf $deduplicated $byPod (printf "misplaced_pod_info{%s}" $selected) }}
{{- $unaudited := printf $deduplicated $cluster (printf "misplaced_unaudited_pods{%s}" $inCluster) }}
{{- $ignored := printf $deduplicated $cluster (printf "misplaced_ignored_findings{%s}" $inCluster) }}
{{- $omitted := printf $deduplicated $cluster (printf "misplaced_pod_info_omitted{%s}" $inCluster) }}
{{- $byPending := print $workload ", fixed_by_new_node" }}
{{- $pending := printf $deduplicated $byPending (printf "misplaced_pending_pods{%s}" $inNamespace) }}
{{- $scraped := printf "group by (%s, instance) (misplaced_synced{%s})" $cluster $inCluster }}

{{- $byRisk := print $workload ", scenario, outcome, fixed_by_new_node" }}
{{- $byNode := print $cluster ", node, fixed_by_new_node" }}
{{- $risks := printf $deduplicated $byRisk (printf "misplaced_workload_risk{%s}" $inNamespace) }}
{{- $blockedNodes := printf $deduplicated $byNode (printf "misplaced_node_drain_blocked{%s}" $inCluster) }}
{{- $omittedRisks := printf $deduplicated $cluster (printf "misplaced_workload_risk_omitted{%s}" $inCluster) }}
{{- /* 0 while every selected cluster has current resilience results, and otherwise nothing. */}}
{{- $simulated := printf $deduplicated $cluster (printf "misplaced_workloads{%s}" $inCluster) }}
{{- $resilienceZero := printf "(0 * group(%s) unless on () (%s unless on (%s) %s))" $simulated $known $cluster $simulated }}
{{- /* A format for the share of surviving workloads. Takes a regular expression for the scenarios, twice. */}}
{{- $byOutcome := print $cluster ", scenario, outcome" }}
{{- $surviving := printf $deduplicated $byOutcome (printf `misplaced_workloads{%s, scenario=~%%q, outcome=~"Ok|Degraded"}` $inCluster) }}
{{- $applicable := printf $deduplicated $byOutcome (printf `misplaced_workloads{%s, scenario=~%%q, outcome!="NotApplicable"}` $inCluster) }}
{{- $survival := printf "sum by (scenario) (%s) / (sum by (scenario) (%s) > 0) and on () %s" $surviving $applicable $resilienceZero }}

{{- $total := printf "sum(%%s) or %s" $zero }}
{{- $gaugeTotal := printf "sum(%%s) != 0 or %s" $zero }}
{{- $trend := printf `sum by (check) (%%s) or (0 * group by (check) (misplaced_findings{%s, check=~"$check", severity=%%q}) and on () %s)` $inCluster $zero }}
{{- $worst := "topk by (severity) (10, sum by (%s, severity) (%s))" -}}

uid: misplaced
title: Misplaced pods
description: Workloads that a failure would take down, and running pods whose own placement rules no longer hold.
tags: [kubernetes, misplaced]
schemaVersion: 39
editable: true
graphTooltip: 1
refresh: 1m
time: {from: now-6h, to: now}
annotations: {list: []}
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus, refresh: 1}
    - name: cluster
      label: Cluster
      {{- include "misplaced.variable" (dict "label" $cluster "series" "misplaced_synced") | nindent 6 }}
    - name: namespace
      label: Namespace
      {{- include "misplaced.variable" (dict "label" $namespace "series" (printf `{__name__=~"misplaced_(pods|pending_pods|workload_risk)", %s}` $inCluster)) | nindent 6 }}
    - name: check
      label: Check
      {{- include "misplaced.variable" (dict "label" "check" "series" (printf "misplaced_findings{%s}" $inCluster)) | nindent 6 }}
panels:
  - {id: 23, type: row, title: Resilience, collapsed: false, panels: [], gridPos: {x: 0, "y": 0, w: 24, h: 1}}
  - id: 24
    title: Survive any node
    description: The share of workloads that keep their minimum of Ready pods when any one node fails, in all namespaces. A single replica does not.
    gridPos: {x: 0, "y": 1, w: 6, h: 4}
    {{- include "misplaced.stat" (dict "unit" "percentunit" "zeroColor" "orange" "positiveColor" "green" "expr" (printf $survival "node" "node")) | nindent 4 }}
  - id: 25
    title: Survive any zone
    description: The same for any one zone. It is unknown in a cluster with one zone.
    gridPos: {x: 6, "y": 1, w: 6, h: 4}
    {{- include "misplaced.stat" (dict "unit" "percentunit" "zeroColor" "orange" "positiveColor" "green" "expr" (printf $survival "zone" "zone")) | nindent 4 }}
  - id: 26
    title: Undrainable nodes
    description: Nodes whose drain would not complete now, with or without a new node.
    gridPos: {x: 0, "y": 5, w: 6, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange" "expr" (printf "count(group by (%s, node) (%s)) or %s" $cluster $blockedNodes $resilienceZero)) | nindent 4 }}
  - id: 27
    title: Risks not listed
    description: Outcomes beyond --max-risk-series. They are missing from the table of workloads at risk, and counted in the shares.
    gridPos: {x: 6, "y": 5, w: 6, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange" "expr" (printf "sum(%s) != 0 or %s" $omittedRisks $resilienceZero)) | nindent 4 }}
  - id: 28
    title: Survival by scenario
    description: The two shares over time. A gap means that a selected cluster had no current resilience results.
    gridPos: {x: 12, "y": 1, w: 12, h: 8}
    {{- include "misplaced.trend" (dict "unit" "percentunit" "legend" "scenario" "expr" (printf $survival "node|zone" "node|zone")) | nindent 4 }}
  - id: 29
    title: Workloads at risk
    description: "Each outcome other than Ok. `misplaced resilience -n NAMESPACE` gives the reason and the fix."
    gridPos: {x: 0, "y": 9, w: 16, h: 11}
    {{- include "misplaced.table" (dict "columns" $byRisk "sortBy" $namespace "expr" $risks) | nindent 4 }}
  - id: 30
    title: Nodes that cannot be drained
    description: "`misplaced what-if drain NODE` names the pods that would stay Pending or refuse eviction."
    gridPos: {x: 16, "y": 9, w: 8, h: 11}
    {{- include "misplaced.table" (dict "columns" $byNode "sortBy" "node" "expr" $blockedNodes) | nindent 4 }}

  - {id: 1, type: row, title: Health, collapsed: false, panels: [], gridPos: {x: 0, "y": 20, w: 24, h: 1}}
  - id: 2
    title: Auditor
    description: Per cluster. Current means that some replica has current results for pods, nodes and namespaces. Blind means that none has, and Absent that none is scraped.
    gridPos: {x: 0, "y": 21, w: 8, h: 4}
    {{- include "misplaced.stat" (dict "legend" $cluster "colorMode" "background" "noValue" "Absent" "baseColor" "red" "zeroColor" "red" "positiveColor" "green"
      "valueMappings" (dict "1" (dict "text" "Current") "0" (dict "text" "Blind") "-1" (dict "text" "Absent"))
      "expr" (printf "group by (%s) %s or 0 * group by (%s) (%s) or -1 * %s" $cluster $current $cluster $scraped $known)) | nindent 4 }}
  - id: 3
    title: Blind replicas
    description: Replicas that are starting, have a stale cache or lag in evaluation. No other panel counts their results.
    gridPos: {x: 8, "y": 21, w: 4, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange"
      "expr" (printf "count(%s unless on (%s, instance) %s) or 0 * group(%s)" $scraped $cluster $current $scraped)) | nindent 4 }}
  - id: 4
    title: Unaudited pods
    description: Pods on an unknown node or with an unreadable rule, in all namespaces. `misplaced audit` lists them.
    gridPos: {x: 12, "y": 21, w: 4, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange" "expr" (printf $gaugeTotal $unaudited)) | nindent 4 }}
  - id: 5
    title: Ignored findings
    description: Findings hidden by the misplaced/ignore annotation, in all namespaces.
    gridPos: {x: 16, "y": 21, w: 4, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "blue" "expr" (printf $gaugeTotal $ignored)) | nindent 4 }}
  - id: 6
    title: Findings not listed
    description: Findings beyond --max-pod-series. They are missing from the tables of nodes and pods, and counted everywhere else.
    gridPos: {x: 20, "y": 21, w: 4, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange" "expr" (printf $gaugeTotal $omitted)) | nindent 4 }}

  - {id: 7, type: row, title: Now, collapsed: false, panels: [], gridPos: {x: 0, "y": 25, w: 24, h: 1}}
  - id: 8
    title: Violations
    description: Broken required rules, one per pod and check. It is 0 only if every selected cluster is being audited.
    gridPos: {x: 0, "y": 26, w: 5, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "red" "expr" (printf $total $violations)) | nindent 4 }}
  - id: 9
    title: Stranded pods
    description: Pods with a finding for which no node is feasible. Once restarted they stay Pending. Not filtered by check.
    gridPos: {x: 5, "y": 26, w: 5, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "red" "expr" (printf $total $stranded)) | nindent 4 }}
  - id: 31
    title: Unschedulable pods
    description: Pending pods for which the scheduler has found no node. Not filtered by check.
    gridPos: {x: 10, "y": 26, w: 5, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "red" "expr" (printf $total $pending)) | nindent 4 }}
  - id: 10
    title: Workloads in one domain
    description: Workloads that ask to be spread out, yet have every replica on one node or in one zone (SingleDomain). Not filtered by check.
    gridPos: {x: 15, "y": 26, w: 5, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "orange" "expr" (printf "count(%s) or %s" $singleDomain $zero)) | nindent 4 }}
  - id: 11
    title: Advisories
    description: Skewed spread, unmet preferences, untolerated taints and ineffective rules, one per pod and check.
    gridPos: {x: 20, "y": 26, w: 4, h: 4}
    {{- include "misplaced.stat" (dict "positiveColor" "yellow" "expr" (printf $total $advisories)) | nindent 4 }}

  - {id: 12, type: row, title: Trend, collapsed: false, panels: [], gridPos: {x: 0, "y": 30, w: 24, h: 1}}
  - id: 13
    title: Violations by check
    description: A gap means that a selected cluster was not being audited.
    gridPos: {x: 0, "y": 31, w: 12, h: 8}
    {{- include "misplaced.trend" (dict "expr" (printf $trend $violations "violation")) | nindent 4 }}
  - id: 14
    title: Advisories by check
    description: A gap means that a selected cluster was not being audited.
    gridPos: {x: 12, "y": 31, w: 12, h: 8}
    {{- include "misplaced.trend" (dict "expr" (printf $trend $advisories "advisory")) | nindent 4 }}

  - {id: 15, type: row, title: Where, collapsed: false, panels: [], gridPos: {x: 0, "y": 39, w: 24, h: 1}}
  - id: 16
    title: Worst namespaces
    description: The ten with the most violations, and the ten with the most advisories.
    gridPos: {x: 0, "y": 40, w: 7, h: 9}
    {{- include "misplaced.table" (dict "columns" (printf "%s, %s, severity" $cluster $namespace) "value" "findings"
      "expr" (printf $worst (print $cluster ", " $namespace) $findings)) | nindent 4 }}
  - id: 17
    title: Worst workloads
    description: The ten with the most violations, and the ten with the most advisories.
    gridPos: {x: 7, "y": 40, w: 10, h: 9}
    {{- include "misplaced.table" (dict "columns" (print $workload ", severity") "value" "findings"
      "expr" (printf $worst $workload $findings)) | nindent 4 }}
  - id: 18
    title: Worst nodes
    description: The ten with the most violations, and the ten with the most advisories.
    gridPos: {x: 17, "y": 40, w: 7, h: 9}
    {{- include "misplaced.table" (dict "columns" (print $cluster ", node, severity") "value" "findings"
      "expr" (printf $worst (print $cluster ", node") $pods)) | nindent 4 }}
  - id: 19
    title: Stranded workloads
    description: Do not restart these pods before `misplaced explain` says where they would fit.
    gridPos: {x: 0, "y": 49, w: 8, h: 7}
    {{- include "misplaced.table" (dict "columns" $workload "value" "pods" "expr" $stranded) | nindent 4 }}
  - id: 32
    title: Unschedulable workloads
    description: "`misplaced explain POD -n NAMESPACE` says which filter rejects each node, and what would let the pod schedule."
    gridPos: {x: 8, "y": 49, w: 8, h: 7}
    {{- include "misplaced.table" (dict "columns" $byPending "value" "pods" "expr" $pending) | nindent 4 }}
  - id: 20
    title: Every replica in one domain
    description: Losing one node or zone takes all of such a workload down.
    gridPos: {x: 16, "y": 49, w: 8, h: 7}
    {{- include "misplaced.table" (dict "columns" $workload "value" "pods" "expr" $singleDomain) | nindent 4 }}

  - {id: 21, type: row, title: Pods, collapsed: false, panels: [], gridPos: {x: 0, "y": 56, w: 24, h: 1}}
  - id: 22
    title: Pods with findings
    description: "`misplaced explain POD -n NAMESPACE` gives the evidence and the repair."
    gridPos: {x: 0, "y": 57, w: 24, h: 12}
    {{- include "misplaced.table" (dict "columns" $byPod "sortBy" $namespace "expr" $pods) | nindent 4 }}
{{- end }}
