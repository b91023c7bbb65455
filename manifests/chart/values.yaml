# docs/install.md describes each value.

# Not read by this chart: a parent chart can name it as the `condition` of its dependency.
enabled: true

image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: misplaced
  tag: "" # the chart's version
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica audits the whole cluster and serves metrics. One of them writes Events.
replicas: 1

ignoreTaints: [] # --ignore-taint, such as example.com/maintenance or example.com/*
disableChecks: [] # --disable-check, such as Taint
eventDelay: 30s
maxPodSeries: 5000
# The background simulation of node failures, zone failures, drains and rollouts.
resilience:
  enabled: true
  topologyKey: topology.kubernetes.io/zone
  maxNewNodes: 0
  maxRiskSeries: 5000
log:
  format: json
  level: info
listen:
  address: 0.0.0.0 # "[::]" where pods have IPv6 addresses
  port: 8080
extraArgs: []
extraEnv: []

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {} # when empty, replicas prefer different nodes
topologySpreadConstraints: []

fullnameOverride: ""
# For `helm template`. With `helm install`, pass --create-namespace.
renderNamespace: false

# A ClusterRole for people with permissions in one namespace: nodes, and the classes that pods refer to.
developerRole:
  enabled: false
  subjects: [] # RBAC subjects to bind it to, such as {kind: Group, name: developers}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

networkPolicy:
  enabled: false
  scrapeFrom: [] # NetworkPolicy peers; empty admits anyone to the metrics port
  apiServer:
    to: [] # NetworkPolicy peers; empty allows any address
    ports: [443, 6443]

serviceMonitor:
  enabled: false
  labels: {} # kube-prometheus-stack selects on `release: <its release name>`
  interval: 30s
  # false where Prometheus overrides it, as OpenShift's does. Rules and panels then read exported_namespace.
  honorLabels: true
  relabelings: []
  metricRelabelings: []

# The label that tells clusters apart in alerts and the dashboard. Series need not have it.
clusterLabel: cluster

prometheusRule:
  enabled: false
  labels: {}
  interval: 30s
  alertLabels: {}
  runbookUrl: "" # where your copy of docs/runbook.md is served
  # Clusters that must always report. Any other counts as absent for a day after its last scrape.
  expectedClusters: []
  alerts:
    violation: {enabled: true, for: 15m, severity: warning}
    stranded: {enabled: true, for: 15m, severity: warning}
    unschedulable: {enabled: true, for: 15m, severity: warning}
    singleDomain: {enabled: true, for: 1h, severity: info}
    skewedSpread: {enabled: false, for: 1h, severity: info}
    singlePointOfFailure: {enabled: true, for: 1h, severity: info}
    zoneRisk: {enabled: true, for: 1h, severity: info}
    drainBlocked: {enabled: true, for: 1h, severity: info}
    rolloutBlocked: {enabled: true, for: 1h, severity: info}
    resilienceStale: {enabled: true, for: 5m, severity: info}
    blind: {enabled: true, for: 5m, severity: warning}
    absent: {enabled: true, for: 5m, severity: warning}
    labelsRenamed: {enabled: true, for: 5m, severity: warning}

dashboard:
  enabled: false
  namespace: "" # the release's
  labels:
    grafana_dashboard: "1"
  annotations: {}
