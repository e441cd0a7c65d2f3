apiVersion: v1
kind: ConfigMap
metadata: {{- include "bridle.metadata" (list . "yunikorn-defaults") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data: {{- include "bridle.defaults" . | nindent 2 }}
{{- with .Values.schedulerConfiguration }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "bridle.metadata" (list $ "bridle-scheduler-configuration") | nindent 2 }}
data:
  scheduler.yaml: {{ toJson . }}
{{- end }}
