# What kubectl bridle needs. None of it names a job or a user.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "bridle.metadata" (list . "bridle-tenant") | nindent 2 }}
rules:
  - apiGroups: [bridle.dev]
    resources: [queues, queueusages]
    verbs: [get, list, watch]
  # Whoever may list questions can read the answers that others get.
  - apiGroups: [bridle.dev]
    resources: [questions]
    verbs: [create, get, delete]
{{- with .Values.tenants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "bridle.metadata" (list $ "bridle-tenant") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bridle-tenant}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
---
# Bind this role to whoever may see what each user has used.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "bridle.metadata" (list . "bridle-usage-reader") | nindent 2 }}
rules:
  - apiGroups: [bridle.dev]
    resources: [queueusages, userusages]
    verbs: [get, list, watch]
