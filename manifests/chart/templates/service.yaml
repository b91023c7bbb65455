apiVersion: v1
kind: Service
{{ include "misplaced.metadata" (dict "root" .) }}
spec:
  selector:
    {{- include "misplaced.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.listen.port }}
      targetPort: metrics
