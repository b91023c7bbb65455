# The fields that tests/cases leaves out, each placed so that misreading it changes the report.
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: exempt, annotations: {misplaced/ignore: all}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {host: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {host: n2, disk: ssd}}}
---
{apiVersion: v1, kind: Node, metadata: {name: cordoned, labels: {host: cordoned, disk: nvme}}, spec: {unschedulable: true}}
---
apiVersion: v1
kind: Node
metadata: {name: tainted, labels: {host: tainted}, annotations: {misplaced/ignore: NodeSelector}}
spec: {taints: [{key: team, value: ml, effect: NoSchedule}, {key: slow, effect: PreferNoSchedule}]}
---
apiVersion: v1
kind: Pod
metadata: {name: db-0, namespace: shop, labels: {app: db}}
spec:
  nodeName: n1
  containers: [{name: app, image: app}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 30, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}
      - {weight: 20, preference: {matchFields: [{key: metadata.name, operator: In, values: [n1]}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: wants-the-cordoned-node, namespace: shop}
spec:
  nodeName: n1
  containers: [{name: app, image: app}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: disk, operator: In, values: [nvme]}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: near-db, namespace: shop}
spec:
  nodeName: n2
  containers: [{name: app, image: app}]
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 5, podAffinityTerm: {labelSelector: {matchLabels: {app: db}}, topologyKey: host}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-abc-0
  namespace: shop
  labels: {app: web, pod-template-hash: abc}
  ownerReferences:
  - {apiVersion: v1, kind: ConfigMap, name: bystander, uid: "1"}
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: "2", controller: true}
spec:
  nodeName: n1
  containers: [{name: app, image: app}]
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 100, podAffinityTerm: {labelSelector: {matchLabels: {app: web}}, topologyKey: host}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-abc-1
  namespace: shop
  labels: {app: web, pod-template-hash: abc}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: "2", controller: true}]
spec:
  nodeName: n1
  containers: [{name: app, image: app}]
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: host, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Pod
metadata: {name: tolerant, namespace: shop}
spec:
  nodeName: tainted
  containers: [{name: app, image: app}]
  nodeSelector: {disk: ssd}
  tolerations: [{key: team, operator: Exists, effect: NoSchedule}]
---
apiVersion: v1
kind: Pod
metadata: {name: intolerant, namespace: shop}
spec:
  nodeName: tainted
  containers: [{name: app, image: app}]
  tolerations: [{key: team, value: web}, {key: team, value: ml, effect: NoExecute}]
---
apiVersion: v1
kind: Pod
metadata: {name: static, namespace: shop, annotations: {kubernetes.io/config.mirror: 3f1c5e0b}}
spec: {nodeName: n1, containers: [{name: app, image: app}], nodeSelector: {disk: none}}
---
apiVersion: v1
kind: Pod
metadata:
  name: report-x
  namespace: shop
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report-MINUTES, uid: "3", controller: true}]
spec: {nodeName: n1, containers: [{name: app, image: app}], nodeSelector: {disk: none}}
---
apiVersion: v1
kind: Pod
metadata: {name: excused, namespace: shop, annotations: {misplaced/ignore: NodeSelector}}
spec: {nodeName: n1, containers: [{name: app, image: app}], nodeSelector: {disk: ssd}}
---
apiVersion: v1
kind: Pod
metadata: {name: any, namespace: exempt}
spec: {nodeName: n1, containers: [{name: app, image: app}], nodeSelector: {disk: ssd}}
