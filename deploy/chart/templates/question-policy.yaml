{{- $name := include "bridle.name" (list . "bridle-tenant") }}
# The scheduler answers by the rights of spec.asker, so that must be true. It answers nobody while this policy is not in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - apiGroups: [bridle.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [questions]
  variables:
    - {name: claimed, expression: dyn(object).spec.asker}
    - {name: metadata, expression: dyn(object).metadata}
  validations:
    - expression: >-
        variables.claimed.username == request.userInfo.username &&
        variables.claimed.?uid.orValue('') == request.userInfo.?uid.orValue('') &&
        variables.claimed.?groups.orValue([]) == request.userInfo.?groups.orValue([]) &&
        variables.claimed.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      reason: Forbidden
      message: spec.asker must be your own identity
    # A finalizer would hold up the deletion of the namespace, and the others are of any size.
    - expression: >-
        !has(variables.metadata.finalizers) && !has(variables.metadata.ownerReferences) &&
        size(variables.metadata.?labels.orValue({})) <= 16 &&
        size(variables.metadata.?annotations.orValue({})) <= 16 &&
        variables.metadata.?annotations.orValue({}).all(key, size(variables.metadata.annotations[key]) <= 1024)
      reason: Forbidden
      message: a question has no finalizer or owner, and only a few short labels and annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
# Nobody deletes questions while no scheduler runs.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "bridle.metadata" (list . "bridle-tenant") | nindent 2 }}
spec:
  hard: {count/questions.bridle.dev: "1000"}
