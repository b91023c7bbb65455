apiVersion: apps/v1
kind: Deployment
{{ include "misplaced.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "misplaced.selector" . | nindent 6 }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        {{- /* podLabels cannot replace a label of the selector. */}}
        {{- $labels := merge (include "misplaced.selector" . | fromYaml) .Values.podLabels }}
        {{- include "misplaced.mergedLabels" (dict "root" . "labels" $labels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "misplaced.name" . }}
      # The Service's links would be MISPLACED_* variables, like the flags.
      enableServiceLinks: false
      containers:
        - name: misplaced
          image: {{ include "misplaced.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            # Even with one replica, two pods run during a rollout.
            - --leader-elect
            - --lease-name={{ include "misplaced.name" . }}
            - --event-delay={{ .Values.eventDelay }}
            - --max-pod-series={{ int .Values.maxPodSeries }}
            {{- with .Values.resilience }}
            {{- if .enabled }}
            - {{ print "--topology-key=" .topologyKey | quote }}
            - --max-new-nodes={{ int .maxNewNodes }}
            - --max-risk-series={{ int .maxRiskSeries }}
            {{- else }}
            - --disable-resilience
            {{- end }}
            {{- end }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range .Values.ignoreTaints }}
            - {{ print "--ignore-taint=" . | quote }}
            {{- end }}
            {{- range .Values.disableChecks }}
            - --disable-check={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: MISPLACED_LISTEN
              value: "{{ .Values.listen.address }}:{{ .Values.listen.port }}"
            - name: MISPLACED_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: MISPLACED_LEASE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.listen.port }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "misplaced.selector" . | nindent 20 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
