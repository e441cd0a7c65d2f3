# Bind this role to whoever may read the REST API from outside the scheduler's pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "bridle.name" (list . "bridle-reader") }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/ws/v1/*]
    verbs: [get]
  - nonResourceURLs: [/ws/v1/validate-conf]
    verbs: [post]
