# Valid objects that set every field that misplaced reads and Kubernetes 1.34 stores.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: a}, annotations: {misplaced/ignore: Taint}}
---
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {pool: gpu}}
spec: {unschedulable: true, taints: [{key: gpu, value: a, effect: NoSchedule}]}
status:
  capacity: {cpu: 8, pods: 110}
  allocatable: {cpu: 7500m, memory: 1Gi, ephemeral-storage: 10G, pods: 100, example.com/gpu: 2, hugepages-2Mi: 0}
  images: [{names: ["web:latest", "web@sha256:1"], sizeBytes: 5000000000}]
---
apiVersion: v1
kind: Node
metadata: {name: capacity-only}
status: {capacity: {cpu: 2}}
---
apiVersion: v1
kind: Node
metadata: {name: unlimited}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: low}
value: -5
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
globalDefault: true
kind: PriorityClass
metadata: {name: usual}
value: 0
---
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [a, b]}]}]
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: ebs}
provisioner: kubernetes.io/aws-ebs
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk.example.com}
spec: {storageCapacity: true}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1}
spec:
  drivers:
  - {name: disk.example.com, nodeID: a, allocatable: {count: 0}}
  - {name: file.example.com, nodeID: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: bound}
spec:
  <<: &volume {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}
  csi: {driver: disk.example.com, volumeHandle: a}
  storageClassName: standard
  claimRef: {namespace: shop, name: data, uid: "1"}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: gce, labels: {failure-domain.beta.kubernetes.io/zone: a__b}}
  spec:
    <<: &volume {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}
    gcePersistentDisk: {pdName: a}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: ebs}, spec: {<<: *volume, awsElasticBlockStore: {volumeID: a}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: cinder}, spec: {<<: *volume, cinder: {volumeID: a}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: vsphere}, spec: {<<: *volume, vsphereVolume: {volumePath: a}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: portworx}, spec: {<<: *volume, portworxVolume: {volumeID: a}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: azure-disk}, spec: {<<: *volume, azureDisk: {diskName: a, diskURI: "https://a"}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: azure-file}, spec: {<<: *volume, azureFile: {secretName: a, shareName: a}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: host}, spec: {<<: *volume, hostPath: {path: /a}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}, storageClassName: "", volumeName: bound}
status: {phase: Lost}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: waiting, namespace: shop, annotations: {volume.kubernetes.io/selected-node: n1}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: ebs}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}, unhealthyPodEvictionPolicy: AlwaysAllow}
status: {expectedPods: 4}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: everything, namespace: shop}
spec: {maxUnavailable: 0, selector: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nothing, namespace: shop}
spec: {}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, annotations: {misplaced/min-available: majority}}
spec:
  replicas: 0
  paused: true
  strategy: {rollingUpdate: {maxSurge: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {misplaced/ignore: SingleDomain}}
    spec:
      priorityClassName: low
      schedulingGates: [{name: quota}]
      containers: [{name: a, image: web, resources: {limits: {cpu: 0.5}}}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: zone, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [hash], mismatchLabelKeys: [tenant]}
status: {observedGeneration: 1, replicas: 2, updatedReplicas: 1}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: recreate, namespace: shop}
  spec:
    replicas: 2
    strategy: {type: Recreate}
    selector: &selector {matchLabels: {app: a}}
    template: &template {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
  status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: defaults, namespace: shop}, spec: {replicas: 1, selector: *selector, template: *template}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: defaults, namespace: shop}, spec: {replicas: 1, selector: *selector, template: *template}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: defaults, namespace: shop}, spec: {selector: *selector, template: *template}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: bare, namespace: shop}, spec: {replicas: 3, selector: *selector, template: *template}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent, namespace: shop}
  spec: {updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}, selector: *selector, template: *template}
  status: {currentNumberScheduled: 2, updatedNumberScheduled: 1, desiredNumberScheduled: 2}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: on-delete, namespace: shop}
  spec: {replicas: 1, updateStrategy: {type: OnDelete}, selector: *selector, template: *template}
  status: {replicas: 1, updatedReplicas: 1, currentRevision: a, updateRevision: b}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  ordinals: {start: 5}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: a, image: a}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: replaced}}, {name: shared, persistentVolumeClaim: {claimName: shared}}]
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: ebs, resources: {requests: {storage: 1Gi}}}}
status: {replicas: 3, updatedReplicas: 1, currentRevision: db-1, updateRevision: db-2}
---
apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: Job
  metadata: {name: retrying, namespace: shop}
  spec:
    parallelism: 2
    backoffLimit: 4
    template: &template {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
  status: {failed: 1}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: indexed, namespace: shop}
  spec: {parallelism: 1, completions: 2, completionMode: Indexed, backoffLimitPerIndex: 2, suspend: true, template: *template}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: tolerant, namespace: shop}
  spec: {parallelism: 1, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, template: *template}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: finished, namespace: shop}
  spec: {template: *template}
  status:
    startTime: "2026-01-01T00:00:00Z"
    conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly, namespace: shop}
  spec: {schedule: "@daily", suspend: true, jobTemplate: {spec: {parallelism: 3, template: *template}}}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecars, namespace: shop}
spec:
  nodeName: n1
  priorityClassName: low
  hostNetwork: true
  schedulerName: fargate-scheduler
  initContainers:
  - {name: first, image: a, ports: [{containerPort: 1}], resources: {requests: {cpu: 1200m}}}
  - {name: proxy, image: b, restartPolicy: Always, ports: [{containerPort: 53, protocol: UDP}], resources: {requests: {cpu: 300m, memory: 0.1Gi}}}
  - {name: second, image: a, resources: {requests: {cpu: 1}}}
  containers:
  - name: web
    image: web
    ports: [{containerPort: 80, hostIP: 10.0.0.1}, {containerPort: 81, hostIP: 0.0.0.0}]
    resources: {requests: {memory: 0.1Gi}, limits: {cpu: 200m, memory: 1Gi, example.com/gpu: 1}}
  - {name: none, image: c}
  volumes:
  - {name: a, persistentVolumeClaim: {claimName: data}}
  - {name: b, emptyDir: {}}
  - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}}}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "False"}]
  containerStatuses: [{name: web, state: {waiting: {reason: CrashLoopBackOff}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-level, namespace: shop}
spec:
  resources: {limits: {cpu: 4, memory: 1Gi}}
  containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {requests: {cpu: 1}}}, {name: b, image: a}]
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shrinking, namespace: shop}
spec:
  nodeName: n1
  containers: [{name: a, image: a, resources: {requests: {cpu: 1, memory: 3Mi}}}]
  volumes: [{name: a, gcePersistentDisk: {pdName: a}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
  containerStatuses: [{name: a, allocatedResources: {cpu: 1, memory: 2Mi}, resources: {requests: {cpu: 2, memory: 1Mi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: infeasible, namespace: shop}
spec: {nodeName: n1, containers: [{name: a, image: a, resources: {requests: {cpu: 100}}}]}
status:
  phase: Running
  conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]
  containerStatuses: [{name: a, allocatedResources: {cpu: 1}, resources: {requests: {cpu: 1}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gated, namespace: shop}
spec: {schedulingGates: [{name: quota}], containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 8080}]}]}
