{{/*
How new scheduler pods take over. Two schedulers may run at once only if both wait for the Lease.

  rolling   The running pods and the new ones all wait for it.
  recreate  The old pods go first. This is also the answer without a cluster to look at.
  repel     The same, by an anti-affinity to the old pods. Server-side apply cannot
            remove another chart's defaulted rollingUpdate, so Recreate would be refused.
*/}}
{{- define "bridle.handover" -}}
{{- $marks := list }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
  {{- if eq (dig "metadata" "labels" "component" "" .) "yunikorn-scheduler" }}
    {{- $marks = append $marks (dig "metadata" "annotations" "bridle/leader-election" "false" .) }}
  {{- end }}
{{- end }}

{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace "yunikorn-scheduler" }}
{{- $foreign := ne (dig "metadata" "labels" "app.kubernetes.io/name" "" $live) "bridle" }}
{{- $applied := false }}
{{- range dig "metadata" "managedFields" list $live }}
  {{- $applied = or $applied (eq .operation "Apply") }}
{{- end }}

{{- if and $marks (not (has "false" $marks)) (eq (include "bridle.elects" .) "true") -}}
rolling
{{- else if and $foreign $applied (dig "spec" "strategy" "rollingUpdate" false $live) -}}
repel
{{- else -}}
recreate
{{- end }}
{{- end }}

{{/* "true" if the new pods wait for the Lease, else "false". */}}
{{- define "bridle.elects" -}}
{{- include "bridle.isTrue" (get (include "bridle.settings" . | fromYaml) "service.leaderElection") | default "false" }}
{{- end }}

{{/* The scheduler's affinity, with a term that no node meets while a scheduler of another chart exists. */}}
{{- define "bridle.repellingAffinity" -}}
{{- $others := list (dict "key" "app.kubernetes.io/name" "operator" "NotIn" "values" (list "bridle")) }}
{{- $selector := dict "matchLabels" (dict "component" "yunikorn-scheduler") "matchExpressions" $others }}
{{- $term := dict "topologyKey" "kubernetes.io/os" "labelSelector" $selector }}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := append (dig "podAntiAffinity" $required list $affinity) $term }}
{{- mergeOverwrite $affinity (dict "podAntiAffinity" (dict $required $terms)) | toYaml }}
{{- end }}
