{{- /* This file makes no object. It refuses an installation that would get in another's way. */}}
{{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-namespace" .Release.Namespace
  (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "bridle.name" (list . "bridle-scheduler"))) }}
{{- if ne $owner .Release.Namespace }}
  {{- fail (printf "this installation of Bridle is in namespace %s already: to run another beside it, give that a name with the value installation" $owner) }}
{{- end }}

{{- with .Values.installation }}
  {{- $settings := include "bridle.settings" $ | fromYaml }}
  {{- if not (get $settings "service.nodeSelector" | trim) }}
    {{- fail (printf "installation %s needs nodes of its own: set service.nodeSelector in yunikornDefaults" .) }}
  {{- end }}
  {{- $scheduler := include "bridle.schedulerName" $ }}
  {{- if ne (regexFind `[^,\s]+` (get $settings "service.schedulerNames")) $scheduler }}
    {{- fail (printf "service.schedulerNames must begin with %s, the name by which other installations know this one's pods" $scheduler) }}
  {{- end }}
  {{- if and $.Values.enableSchedulerPlugin (not $.Values.schedulerConfiguration) }}
    {{- fail (printf "in plugin mode, installation %s needs a schedulerConfiguration whose profile is named %s" . $scheduler) }}
  {{- end }}
  {{- $label := dig "metadata" "labels" "bridle.dev/installation" "" (lookup "v1" "Namespace" "" $.Release.Namespace) }}
  {{- if and (lookup "v1" "Namespace" "" "kube-system") (ne $label .) }}
    {{- fail (printf "create namespace %s with the label bridle.dev/installation=%s first, or another installation would take this one's own pods" $.Release.Namespace .) }}
  {{- end }}
{{- end }}
