{{- /* The rules in force until the admission controller has noted its own on the binding. */}}
{{- $settings := include "bridle.settings" . | fromYaml }}
{{- $access := "admissionController.accessControl." }}
{{- $users := include "bridle.expressions" (get $settings (print $access "externalUsers")) }}
{{- $systemUsers := include "bridle.expressions" (dig (print $access "systemUsers") "^system:serviceaccount:kube-system:" $settings) }}
{{- if include "bridle.isTrue" (get $settings (print $access "trustControllers") | trim | default "true") }}
  {{- $users = list $systemUsers $users | compact | join "," }}
{{- end }}
{{- if include "bridle.isTrue" (get $settings (print $access "bypassAuth")) }}
  {{- $users = ".*" }}
{{- end }}
{{- $trusted := dict "users" $users "groups" (include "bridle.expressions" (get $settings (print $access "externalGroups"))) }}
{{- $name := include "bridle.name" (list . "bridle-identity") }}
{{- $schedulers := append (regexFindAll `[^,\s]+` (get $settings "service.schedulerNames") -1) (include "bridle.schedulerName" .) | uniq | join "," | toJson }}
{{- $string := `"(?:[^"\\]|\\.)*"` }}
{{- /* Go writes these characters in JSON as escapes, and other programs do not. */}}
{{- $escape := `replace('<', r'\u003c').replace('>', r'\u003e').replace('&', r'\u0026').replace('\u2028', r'\u2028').replace('\u2029', r'\u2029')` -}}
# The API server itself keeps tenants from claiming another's identity, so the webhook may fail open.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # The binding is its own parameter, so the policy is never in force without one.
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding}
  matchConstraints:
    resourceRules:
      # A pod's status and its binding can set its annotations too.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
  variables:
    # The lists that follow have two items: the pod or its template as it is sent, and as it was.
    - name: pods
      expression: >-
        [dyn(object), dyn(oldObject)].map(o,
          o == null ? optional.none() :
          request.kind.kind in ['Pod', 'Binding'] ? optional.of(o) :
          request.kind.kind == 'CronJob' ? o.?spec.?jobTemplate.?spec.?template :
          o.?spec.?template
        ).map(p, p.orValue({}))
    # A pod is the installation's whose scheduler it names, or else its namespace's. A binding names none, and is checked by all.
    - name: areOurs
      expression: >-
        variables.pods.map(p, p.?spec.?schedulerName.orValue('')).map(name,
          request.kind.kind == 'Binding' ||
          {{- if .Values.embedAdmissionController }}
          name in params.metadata.?annotations[?'bridle/schedulers'].orValue({{ $schedulers }}).split(',') ||
          {{- else }}
          name in {{ $schedulers }}.split(',') ||
          {{- end }}
          name != 'yunikorn' && !name.startsWith('bridle-') &&
          namespaceObject.metadata.?labels[?'bridle.dev/installation'].orValue('') == {{ .Values.installation | default "" | toJson }})
    # What is not ours counts as empty, so a template that comes from another installation is checked as a new one.
    - name: metadata
      expression: >-
        [0, 1].map(i, variables.areOurs[0] && variables.areOurs[i] ? variables.pods[i].?metadata.orValue({}) : {})
    - name: stamps
      expression: variables.metadata.map(m, m.?annotations[?'yunikorn.apache.org/user.info'].orValue(''))
    - name: usernameLabels
      expression: variables.metadata.map(m, m.?labels[?'yunikorn.apache.org/username'].orValue(''))
    - name: arePlaceholders
      expression: >-
        variables.metadata.map(m,
          m.?annotations[?'yunikorn.apache.org/task-group-name'].orValue('') != '' &&
          [m.?annotations[?'internal.yunikorn.apache.org/placeholder'], m.?annotations[?'yunikorn.apache.org/placeholder'], m.?labels[?'placeholder']]
            .exists(marker, marker.orValue('') in ['1', 't', 'T', 'true', 'True', 'TRUE']))
    - name: byScheduler
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace .Values.serviceAccount | toJson }}
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    {{- range $kind := list "users" "groups" }}
    - name: trusted{{ title $kind }}
      expression: >-
        {{- $expressions := get $trusted $kind | toJson }}
        {{- if $.Values.embedAdmissionController }}
        params.metadata.?annotations[?'bridle/trusted-{{ $kind }}'].orValue({{ $expressions }})
        {{- else }}
        {{ $expressions }}
        {{- end }}
        .split(',').filter(e, e != '')
    {{- end }}
    # The second line is for Bridle's own pods, which no setting may keep from being replaced.
    - name: mayNameAnyone
      expression: >-
        variables.byScheduler && variables.arePlaceholders[0] ||
        request.namespace == {{ toJson .Release.Namespace }} && variables.metadata[0].?labels[?'app'].orValue('') == 'yunikorn' ||
        variables.trustedUsers.exists(e, request.userInfo.username.matches(e)) ||
        variables.trustedGroups.exists(e, variables.groups.exists(g, g.matches(e)))
    # CEL cannot parse JSON. So a stamp must have one of two forms, and its strings are compared as they are written.
    - name: stampIsWellFormed
      expression: >-
        variables.stamps[0].matches(r'^\s*\{(?:USER(?:,GROUPS)?|GROUPS,USER)\}\s*$'
          .replace('USER', r'\s*"user"\s*:STRING')
          .replace('GROUPS', r'\s*"groups"\s*:\s*\[(?:STRING(?:,STRING)*|\s*)\]\s*')
          .replace('STRING', r'\s*{{ $string }}\s*'))
    - name: stampStrings
      expression: >-
        variables.stamps[0].{{ $escape }}.findAll(r'{{ $string }}')
    - name: userAt
      expression: >-
        variables.stampStrings[0] == '"user"' ? 1 : size(variables.stampStrings) - 1
    - name: stampGroups
      expression: >-
        variables.stampStrings.transformList(i, s, variables.userAt == 1 ? i > 2 : i > 0 && i < variables.userAt - 1, s)
    - name: ownGroups
      expression: >-
        variables.groups.map(g, strings.quote(g).{{ $escape }})
    - name: stampIsOwn
      expression: >-
        variables.stampIsWellFormed &&
        variables.stampStrings[variables.userAt] == strings.quote(request.userInfo.username).{{ $escape }} &&
        (variables.stampGroups == variables.ownGroups || sets.equivalent(variables.stampGroups, variables.ownGroups))
  validations:
    - expression: variables.stamps[0] in ['', variables.stamps[1]] || variables.mayNameAnyone || variables.stampIsOwn
      reason: Forbidden
      message: annotation yunikorn.apache.org/user.info may name only your own user, with exactly your own groups
    - expression: variables.stamps[0] != '' || variables.stamps[1] == '' || variables.mayNameAnyone
      reason: Forbidden
      message: annotation yunikorn.apache.org/user.info cannot be removed; send it as it is stored
    - expression: >-
        variables.stamps[0] != '' || variables.usernameLabels[0] in ['', variables.usernameLabels[1], request.userInfo.username] ||
        variables.mayNameAnyone
      reason: Forbidden
      message: label yunikorn.apache.org/username may name only your own user
    - expression: variables.arePlaceholders[0] == variables.arePlaceholders[1] || variables.byScheduler
      reason: Forbidden
      message: only the scheduler may mark a pod as a placeholder, or take that mark away
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef: {name: {{ $name }}, parameterNotFoundAction: Allow}
