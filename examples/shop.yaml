# A small shop on four nodes in three zones. Add -f examples/shop.yaml to any command:
#   misplaced audit                   web and ranker have drifted from their rules
#   misplaced what-if drain node-3    the drain would hang on pay's budget, and leave db-2 Pending
#   misplaced resilience              losing zone a takes the queue down
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: ml}
---
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: a, pool: general}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
  labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: b, pool: general}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
  labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: c, pool: general}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: node-4
  labels: {kubernetes.io/hostname: node-4, topology.kubernetes.io/zone: a, pool: general}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
# Two of the three web replicas share a node.
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-9tq4d
  namespace: shop
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web-7d9c6b5f4, controller: true}
spec:
  nodeName: node-1
  containers: [{name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: web}}
        topologyKey: kubernetes.io/hostname
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-x2k8q
  namespace: shop
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web-7d9c6b5f4, controller: true}
spec:
  nodeName: node-1
  containers: [{name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: web}}
        topologyKey: kubernetes.io/hostname
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-m5w7c
  namespace: shop
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web-7d9c6b5f4, controller: true}
spec:
  nodeName: node-2
  containers: [{name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: web}}
        topologyKey: kubernetes.io/hostname
---
# The database follows its rule, and needs all three zones.
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  labels: {app: db}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}
spec:
  nodeName: node-1
  containers: [{name: db, image: db, resources: {requests: {cpu: '1', memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: db}}
        topologyKey: topology.kubernetes.io/zone
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  namespace: shop
  labels: {app: db}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}
spec:
  nodeName: node-2
  containers: [{name: db, image: db, resources: {requests: {cpu: '1', memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-1}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: db}}
        topologyKey: topology.kubernetes.io/zone
---
apiVersion: v1
kind: Pod
metadata:
  name: db-2
  namespace: shop
  labels: {app: db}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}
spec:
  nodeName: node-3
  containers: [{name: db, image: db, resources: {requests: {cpu: '1', memory: 4Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-2}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {matchLabels: {app: db}}
        topologyKey: topology.kubernetes.io/zone
---
# The cart only prefers to be apart, and is all on one node.
apiVersion: v1
kind: Pod
metadata:
  name: cart-58f7c9d6b-4hx9z
  namespace: shop
  labels: {app: cart, pod-template-hash: 58f7c9d6b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: cart-58f7c9d6b, uid: cart-58f7c9d6b, controller: true}
spec:
  nodeName: node-2
  containers: [{name: cart, image: cart, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          labelSelector: {matchLabels: {app: cart}}
          topologyKey: kubernetes.io/hostname
---
apiVersion: v1
kind: Pod
metadata:
  name: cart-58f7c9d6b-bn2rl
  namespace: shop
  labels: {app: cart, pod-template-hash: 58f7c9d6b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: cart-58f7c9d6b, uid: cart-58f7c9d6b, controller: true}
spec:
  nodeName: node-2
  containers: [{name: cart, image: cart, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          labelSelector: {matchLabels: {app: cart}}
          topologyKey: kubernetes.io/hostname
---
# The API was spread while zone c was down.
apiVersion: v1
kind: Pod
metadata:
  name: api-6c4b8d97f-7kd2v
  namespace: shop
  labels: {app: api, pod-template-hash: 6c4b8d97f}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-6c4b8d97f, uid: api-6c4b8d97f, controller: true}
spec:
  nodeName: node-1
  containers: [{name: api, image: api, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
  topologySpreadConstraints:
  - labelSelector: {matchLabels: {app: api}}
    topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
---
apiVersion: v1
kind: Pod
metadata:
  name: api-6c4b8d97f-fq8ts
  namespace: shop
  labels: {app: api, pod-template-hash: 6c4b8d97f}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-6c4b8d97f, uid: api-6c4b8d97f, controller: true}
spec:
  nodeName: node-4
  containers: [{name: api, image: api, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
  topologySpreadConstraints:
  - labelSelector: {matchLabels: {app: api}}
    topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
---
apiVersion: v1
kind: Pod
metadata:
  name: api-6c4b8d97f-zr6jp
  namespace: shop
  labels: {app: api, pod-template-hash: 6c4b8d97f}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: api-6c4b8d97f, uid: api-6c4b8d97f, controller: true}
spec:
  nodeName: node-2
  containers: [{name: api, image: api, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
  topologySpreadConstraints:
  - labelSelector: {matchLabels: {app: api}}
    topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: DoNotSchedule
---
# node-4 used to have pool=gpu, and no other node has it.
apiVersion: v1
kind: Pod
metadata:
  name: ranker-84d5f6c7b-w9hg5
  namespace: ml
  labels: {app: ranker, pod-template-hash: 84d5f6c7b}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: ranker-84d5f6c7b, uid: ranker-84d5f6c7b, controller: true}
spec:
  nodeName: node-4
  containers: [{name: ranker, image: ranker, resources: {requests: {cpu: '1', memory: 4Gi}}}]
  nodeSelector: {pool: gpu}
---
# The queue needs two of its three members, and two are in zone a with their volumes.
apiVersion: v1
kind: Pod
metadata:
  name: queue-0
  namespace: shop
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: queue, controller: true}
spec:
  nodeName: node-1
  containers: [{name: queue, image: queue, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-queue-0}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-1
  namespace: shop
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: queue, controller: true}
spec:
  nodeName: node-4
  containers: [{name: queue, image: queue, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-queue-1}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-2
  namespace: shop
  labels: {app: queue}
  ownerReferences:
  - {apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: queue, controller: true}
spec:
  nodeName: node-2
  containers: [{name: queue, image: queue, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-queue-2}}]
---
# Payments has one replica, and a budget that needs one.
apiVersion: v1
kind: Pod
metadata:
  name: pay-5b8f6d7c9-t6vqs
  namespace: shop
  labels: {app: pay, pod-template-hash: 5b8f6d7c9}
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: pay-5b8f6d7c9, uid: pay-5b8f6d7c9, controller: true}
spec:
  nodeName: node-3
  containers: [{name: pay, image: pay, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
---
# No node has room for the trainer.
apiVersion: v1
kind: Pod
metadata:
  name: trainer-k7x2p
  namespace: ml
  labels: {app: trainer}
  ownerReferences:
  - {apiVersion: batch/v1, kind: Job, name: trainer, uid: trainer, controller: true}
spec:
  containers: [{name: trainer, image: trainer, resources: {requests: {cpu: 3500m, memory: 8Gi}}}]
  restartPolicy: Never
status:
  phase: Pending
  conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: web}}
            topologyKey: kubernetes.io/hostname
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers: [{name: cart, image: cart, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              labelSelector: {matchLabels: {app: cart}}
              topologyKey: kubernetes.io/hostname
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers: [{name: api, image: api, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
      topologySpreadConstraints:
      - labelSelector: {matchLabels: {app: api}}
        topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pay, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: pay}}
  template:
    metadata: {labels: {app: pay}}
    spec:
      containers: [{name: pay, image: pay, resources: {requests: {cpu: 250m, memory: 512Mi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ranker, namespace: ml}
spec:
  replicas: 1
  selector: {matchLabels: {app: ranker}}
  template:
    metadata: {labels: {app: ranker}}
    spec:
      containers: [{name: ranker, image: ranker, resources: {requests: {cpu: '1', memory: 4Gi}}}]
      nodeSelector: {pool: gpu}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db, resources: {requests: {cpu: '1', memory: 4Gi}}}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector: {matchLabels: {app: db}}
            topologyKey: topology.kubernetes.io/zone
  serviceName: db
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec:
      containers: [{name: queue, image: queue, resources: {requests: {cpu: 500m, memory: 2Gi}}}]
  serviceName: queue
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: trainer, namespace: ml}
spec:
  template:
    metadata: {labels: {app: trainer}}
    spec:
      containers: [{name: trainer, image: trainer, resources: {requests: {cpu: 3500m, memory: 8Gi}}}]
      restartPolicy: Never
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: db}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue, namespace: shop}
spec: {minAvailable: 2, selector: {matchLabels: {app: queue}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pay, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: pay}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: zonal}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: shop}
spec: {volumeName: pv-db-0, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-db-0}
spec:
  claimRef: {namespace: shop, name: data-db-0}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-db-0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-1, namespace: shop}
spec: {volumeName: pv-db-1, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-db-1}
spec:
  claimRef: {namespace: shop, name: data-db-1}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-db-1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-2, namespace: shop}
spec: {volumeName: pv-db-2, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-db-2}
spec:
  claimRef: {namespace: shop, name: data-db-2}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-db-2}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [c]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-queue-0, namespace: shop}
spec: {volumeName: pv-queue-0, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-queue-0}
spec:
  claimRef: {namespace: shop, name: data-queue-0}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-queue-0}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-queue-1, namespace: shop}
spec: {volumeName: pv-queue-1, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-queue-1}
spec:
  claimRef: {namespace: shop, name: data-queue-1}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-queue-1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-queue-2, namespace: shop}
spec: {volumeName: pv-queue-2, accessModes: [ReadWriteOnce], storageClassName: zonal, resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-queue-2}
spec:
  claimRef: {namespace: shop, name: data-queue-2}
  accessModes: [ReadWriteOnce]
  storageClassName: zonal
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: pv-queue-2}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]
