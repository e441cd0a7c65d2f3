# The plugin writes the seat on the pod, which the stock scheduler has no need to do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: licence-plugin
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: licence-plugin
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: licence-plugin}
subjects:
  - {kind: ServiceAccount, namespace: yunikorn, name: yunikorn-admin}
