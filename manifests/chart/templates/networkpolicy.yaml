{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "misplaced.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "misplaced.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ .Values.listen.port }}
      {{- with .Values.networkPolicy.scrapeFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  # No DNS: a pod is given the API server's IP address.
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServer.ports }}
        - port: {{ . }}
        {{- end }}
      {{- with .Values.networkPolicy.apiServer.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
