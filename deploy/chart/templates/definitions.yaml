{{- /*
Helm never upgrades what is in crds/, so the definitions are templates. Each is marked to outlast the
release, with its objects. Helm would refuse one that exists outside this release, so that is used as it is.
*/ -}}
{{- if not .Values.skipDefinitions }}
{{- range $file, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $text := $.Files.Get $file }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (fromYaml $text).metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $owner := printf "%s/%s" (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
{{- if or (not $live) (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
---
{{ $text }}
{{- end }}
{{- end }}
{{- end }}
