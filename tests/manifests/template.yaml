# A template with many fields, none of them at its default, and with the defaults left out.
apiVersion: apps/v1
kind: Deployment
metadata: {name: full}
spec:
  replicas: 2
  selector: {matchLabels: {app: full}}
  template:
    metadata:
      labels: {app: full}
      annotations: {checksum/config: abc}
    spec:
      serviceAccount: runner
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: true
      subdomain: full
      hostAliases: [{ip: 10.0.0.1, hostnames: [one, two]}]
      dnsConfig: {options: [{name: ndots, value: "2"}]}
      imagePullSecrets: [{name: registry}]
      readinessGates: [{conditionType: example.com/ready}]
      os: {name: linux}
      securityContext:
        runAsUser: 0
        fsGroup: 2000
        supplementalGroups: [0, 5]
        sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]
        seccompProfile: {type: RuntimeDefault}
      tolerations: [{key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
      initContainers:
      - {name: init, image: "registry.example:5000/init", command: [sh, -c, "true"]}
      - {name: pinned, image: "init@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
      containers:
      - name: app
        image: app:1.2
        args: [--verbose, --port=80]
        workingDir: /srv
        ports: [{name: http, containerPort: 80}, {containerPort: 53, protocol: UDP}]
        env:
        - {name: PASSWORD, value: hunter2}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: value, optional: false}}}
        envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
        resources:
          requests: {cpu: 0.5, memory: 1024Mi}
          limits: {cpu: 2000m}
        livenessProbe: {httpGet: {port: http, httpHeaders: [{name: Host, value: app}]}, initialDelaySeconds: 5}
        readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 4}
        startupProbe: {grpc: {port: 90}}
        lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: settings, mountPath: /etc/app, readOnly: true, subPath: app}]
      - {name: latest, image: "app:latest", imagePullPolicy: Never}
      volumes:
      - {name: scratch}
      - {name: memory, emptyDir: {medium: Memory, sizeLimit: 0.5Gi}}
      - {name: host, hostPath: {path: /var/log}}
      - {name: settings, configMap: {name: settings, items: [{key: app, path: app}]}}
      - {name: key, secret: {secretName: key, defaultMode: 0400}}
      - {name: labels, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
      - name: token
        projected: {sources: [{serviceAccountToken: {path: token}}, {secret: {name: key}}]}
      - {name: store, csi: {driver: store.example.com, volumeAttributes: {class: vault}}}
      - name: cache
        ephemeral:
          volumeClaimTemplate:
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
