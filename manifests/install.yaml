# Rendered from manifests/chart by scripts/render-manifests. Edit the chart, not this file.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "misplaced"
  labels:
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/instance: "misplaced"
    app.kubernetes.io/version: "0.2.0"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: misplaced
  namespace: "misplaced"
  labels:
    app.kubernetes.io/instance: misplaced
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/version: 0.2.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: misplaced
  labels:
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/instance: "misplaced"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list, create, patch]
  # Optional: without these the audit continues, and the resilience series are absent.
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: misplaced
  labels:
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/instance: "misplaced"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: misplaced
subjects:
  - kind: ServiceAccount
    name: misplaced
    namespace: "misplaced"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: misplaced
  namespace: "misplaced"
  labels:
    app.kubernetes.io/instance: misplaced
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/version: 0.2.0
rules:
  # The Lease is created by a PUT, whose path has its name, so even `create` is limited to it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [misplaced]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: misplaced
  namespace: "misplaced"
  labels:
    app.kubernetes.io/instance: misplaced
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: misplaced
subjects:
  - kind: ServiceAccount
    name: misplaced
    namespace: "misplaced"
---
apiVersion: v1
kind: Service
metadata:
  name: misplaced
  namespace: "misplaced"
  labels:
    app.kubernetes.io/instance: misplaced
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/instance: "misplaced"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: misplaced
  namespace: "misplaced"
  labels:
    app.kubernetes.io/instance: misplaced
    app.kubernetes.io/name: misplaced
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: misplaced
      app.kubernetes.io/instance: "misplaced"
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: misplaced
        app.kubernetes.io/name: misplaced
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: misplaced
      # The Service's links would be MISPLACED_* variables, like the flags.
      enableServiceLinks: false
      containers:
        - name: misplaced
          image: "misplaced:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            # Even with one replica, two pods run during a rollout.
            - --leader-elect
            - --lease-name=misplaced
            - --event-delay=30s
            - --max-pod-series=5000
            - "--topology-key=topology.kubernetes.io/zone"
            - --max-new-nodes=0
            - --max-risk-series=5000
            - --log-format=json
            - --log-level=info
          env:
            - name: MISPLACED_LISTEN
              value: "0.0.0.0:8080"
            - name: MISPLACED_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: MISPLACED_LEASE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: misplaced
                    app.kubernetes.io/instance: "misplaced"
