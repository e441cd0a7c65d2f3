{{/* The labels that select a component's pods, from (list $ component). A Deployment's selector cannot change, so they are Apache's. */}}
{{- define "bridle.selector" -}}
app: yunikorn
component: {{ index . 1 }}
release: {{ (index . 0).Release.Name | quote }}
{{- end }}

{{- define "bridle.labels" -}}
app: yunikorn
app.kubernetes.io/name: bridle
{{- end }}

{{/* The name of a cluster-wide object, from (list $ name). Each installation has its own. */}}
{{- define "bridle.name" -}}
{{ list (index . 1) (index . 0).Values.installation | compact | join "-" }}
{{- end }}

{{/* The scheduler name by which a pod in any namespace asks for this installation. */}}
{{- define "bridle.schedulerName" -}}
{{ with .Values.installation }}bridle-{{ . }}{{ else }}yunikorn{{ end }}
{{- end }}

{{/* The metadata of an object in the release's namespace, from (list $ name). */}}
{{- define "bridle.metadata" -}}
name: {{ index . 1 | quote }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels: {{- include "bridle.labels" . | nindent 2 }}
{{- end }}

{{/*
"true" unless the object exists outside this release, from (list $ kind name).
Apache's chart makes some objects by hooks. Helm would refuse to adopt them, so they are used as they are.
*/}}
{{- define "bridle.isOurs" -}}
{{- $release := (index . 0).Release }}
{{- $live := lookup "v1" (index . 1) $release.Namespace (index . 2) }}
{{- if or (not $live) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) $release.Name) }}true{{ end }}
{{- end }}

{{/* The data of ConfigMap yunikorn-defaults. */}}
{{- define "bridle.defaults" -}}
{{- $deprecated := dict "queues.yaml" .Values.configuration "service.placeholderImage" .Values.placeHolderImage }}
{{- range list "processNamespaces" "bypassNamespaces" "labelNamespaces" "noLabelNamespaces" }}
  {{- $_ := set $deprecated (print "admissionController.filtering." .) (get $.Values.admissionController .) }}
{{- end }}
{{- $data := dict "service.leaderElection" "true" }}
{{- if .Values.installation }}
  {{- $_ := set $data "service.schedulerNames" (include "bridle.schedulerName" .) }}
{{- end }}
{{- range $key, $value := $deprecated }}
  {{- if $value }}{{ $_ := set $data $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := .Values.yunikornDefaults }}
  {{- if kindIs "string" $value }}
    {{- $_ := set $data $key $value }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- /* toString would write a million as 1e+06. */}}
    {{- $_ := set $data $key (toJson $value) }}
  {{- end }}
{{- end }}
{{- toYaml $data }}
{{- end }}

{{/* The keys of both ConfigMaps. Without a cluster to look at, they are the defaults alone. */}}
{{- define "bridle.settings" -}}
{{- $settings := include "bridle.defaults" . | fromYaml }}
{{- range $key, $value := (lookup "v1" "ConfigMap" .Release.Namespace "yunikorn-configs").data }}
  {{- $_ := set $settings $key $value }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* "true" if the text of a key is a yes. */}}
{{- define "bridle.isTrue" -}}
{{- if has (trim . | lower) (list "true" "t" "1") }}true{{ end }}
{{- end }}

{{/* The expressions in the text of a key, up to the first bad one. With "|" a good one matches the empty string. */}}
{{- define "bridle.expressions" -}}
{{- $good := list }}
{{- range splitList "," . }}
  {{- if not (regexMatch (print (trim .) "|") "") }}{{ break }}{{ end }}
  {{- $good = append $good (trim .) }}
{{- end }}
{{- compact $good | join "," }}
{{- end }}

{{/* "true" if the values ask for a web UI that can be reached from outside its pod. */}}
{{- define "bridle.webIsOpen" -}}
{{- if or .Values.anonymousAccess .Values.ingress.enabled (ne .Values.service.type "ClusterIP") }}true{{ end }}
{{- end }}

{{/* The image of one of Bridle's programs, from (list $ image program). */}}
{{- define "bridle.image" -}}
{{- $image := index . 1 }}
{{- if hasSuffix "apache/yunikorn" $image.repository }}
  {{- fail (printf "the %s image is Apache YuniKorn's (%s): set its repository and tag to Bridle's" (index . 2) $image.repository) }}
{{- end -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default (printf "%s-%s" (index . 2) (index . 0).Chart.AppVersion)) | quote }}
imagePullPolicy: {{ $image.pullPolicy | default "IfNotPresent" }}
{{- end }}

{{/* The Go runtime's environment, from a container's values. */}}
{{- define "bridle.goEnv" -}}
- name: GOGC
  value: {{ .goGC | default 100 | quote }}
{{- $limit := ((.resources).limits).memory }}
{{- if .goMemoryLimit }}
- name: GOMEMLIMIT
  value: {{ kindIs "string" .goMemoryLimit | ternary .goMemoryLimit (int64 .goMemoryLimit) | quote }}
{{- else if and $limit .goMemoryLimitPercentage }}
{{- $unit := regexFind "[A-Za-z]*$" (toString $limit) }}
{{- $factors := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $bytes := mulf (trimSuffix $unit (toString $limit)) (get $factors $unit) }}
{{- if not $bytes }}{{ fail (printf "the memory limit %q is not a size such as 2Gi" (toString $limit)) }}{{ end }}
- name: GOMEMLIMIT
  value: {{ divf (mulf $bytes .goMemoryLimitPercentage) 100 | int64 | quote }}
{{- end }}
{{- end }}

{{/* The labels of a component's pods, from (list $ component values). */}}
{{- define "bridle.podLabels" -}}
{{- $own := merge (include "bridle.selector" . | fromYaml) (include "bridle.labels" . | fromYaml) }}
{{- merge $own ((index . 2).podLabels | default dict) | toYaml }}
{{- end }}

{{/* The part of a pod's spec that both components have, from (list $ values securityContext). */}}
{{- define "bridle.podSpec" -}}
{{- $values := index . 1 -}}
serviceAccountName: {{ $values.serviceAccount | quote }}
{{- if $values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
{{- $fields := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- $_ := set $fields "imagePullSecrets" (index . 0).Values.imagePullSecrets }}
{{- $_ := set $fields "securityContext" (index . 2) }}
{{- range $field, $value := $fields }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* A rolling update, from a pod's values. On the host network a new pod may need the old one's ports. */}}
{{- define "bridle.rollingUpdate" -}}
type: RollingUpdate
rollingUpdate:
  maxSurge: {{ .hostNetwork | ternary 0 1 }}
  maxUnavailable: {{ .hostNetwork | ternary 1 0 }}
{{- end }}

{{/* A disruption budget, from (list $ component). */}}
{{- define "bridle.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "bridle.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "bridle.selector" . | nindent 6 }}
{{- end }}

{{/* A service account, bound to the ClusterRole and the Role of one name, from (list $ role account). */}}
{{- define "bridle.account" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 }}
{{- $account := index . 2 }}
{{- range $scope := list "Cluster" "" }}
{{- $role := $scope | empty | ternary $role (include "bridle.name" (list $root $role)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}RoleBinding
metadata:
  name: {{ $role }}
  {{- if not $scope }}
  namespace: {{ $root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "bridle.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $scope }}Role, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $root.Release.Namespace | quote }}, name: {{ $account | quote }}}
{{- end }}
{{- if include "bridle.isOurs" (list $root "ServiceAccount" $account) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bridle.metadata" (list $root $account) | nindent 2 }}
{{- end }}
{{- end }}
