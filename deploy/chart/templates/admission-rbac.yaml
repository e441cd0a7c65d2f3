{{- if .Values.embedAdmissionController -}}
# The controller makes this role the owner of its webhooks, so they go when it does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "bridle.name" (list . "bridle-admission-controller") }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  # It leaves a DaemonSet's pod alone if the node is outside service.nodeSelector.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ include "bridle.name" (list . "bridle-admission-controller") }}]
    verbs: [get]
  # A right to create cannot be limited to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  # Some clusters let only those who may delete an object give it an owner.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames:
      - {{ include "bridle.name" (list . "yunikorn-admission-controller-mutations") }}
      - {{ include "bridle.name" (list . "yunikorn-admission-controller-validations") }}
    verbs: [get, update, delete]
  # It notes there who may name any user.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [{{ include "bridle.name" (list . "bridle-identity") }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "bridle.metadata" (list . "bridle-admission-controller") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [admission-controller-secrets]
    verbs: [get, list, watch, update]
  # It warns of what a change to the queues would do to running work.
  - apiGroups: [bridle.dev]
    resources: [queues]
    verbs: [list]
{{- include "bridle.account" (list . "bridle-admission-controller" .Values.admissionController.serviceAccount) }}
{{- end }}
