{{- $component := list . "yunikorn-scheduler" -}}
apiVersion: v1
kind: Service
metadata: {{- include "bridle.metadata" (list . "yunikorn-service") | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "bridle.selector" $component | nindent 4 }}
  ports:
    - {name: yunikorn-core, port: {{ .Values.service.port }}, targetPort: 9080}
    {{- if .Values.enableWebService }}
    - {name: yunikorn-service, port: {{ .Values.service.portWeb }}, targetPort: 9889}
    {{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "bridle.metadata" $component | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "bridle.selector" $component | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: health}]
    - ports: [{port: 9080}, {port: 9889}]
      from:
        # A standby forwards to the leader.
        - podSelector:
            matchLabels: {{- include "bridle.selector" $component | nindent 14 }}
        {{- with .Values.networkPolicy.from }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "bridle.metadata" $component | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range .hosts | default (list dict) }}
    - host: {{ .host | default "" | quote }}
      http:
        paths:
          {{- range .paths | default (list "/") }}
          - path: {{ quote . }}
            pathType: {{ $.Values.ingress.pathType }}
            backend:
              service:
                name: yunikorn-service
                port: {name: {{ $.Values.enableWebService | ternary "yunikorn-service" "yunikorn-core" }}}
          {{- end }}
    {{- end }}
{{- end }}
{{- end }}
