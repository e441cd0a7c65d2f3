{{- if .Values.embedAdmissionController }}
{{- $component := list . "yunikorn-admission-controller" }}
{{- $values := .Values.admissionController }}
{{- $service := get (include "bridle.defaults" . | fromYaml) "admissionController.webHook.amServiceName" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bridle.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $values.replicaCount }}
  strategy: {{- include "bridle.rollingUpdate" $values | nindent 4 }}
  selector:
    matchLabels: {{- include "bridle.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bridle.podLabels" (append $component $values) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bridle.podSpec" (list . $values .Values.admissionPodSecurityContext) | nindent 6 }}
      containers:
        - name: yunikorn-admission-controller
          {{- include "bridle.image" (list . $values.image "admission") | nindent 10 }}
          args:
            - {{ print "--scheduler-service-account=" .Values.serviceAccount | quote }}
            - --owner-cluster-role={{ include "bridle.name" (list . "bridle-admission-controller") }}
            - --policy-binding={{ include "bridle.name" (list . "bridle-identity") }}
            {{- with .Values.installation }}
            - --installation={{ . }}
            {{- end }}
            {{- if $values.failClosed }}
            - --fail-closed
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- include "bridle.goEnv" $values | nindent 12 }}
          ports:
            - {name: webhook-api, containerPort: 9089}
          startupProbe:
            httpGet: {scheme: HTTPS, port: webhook-api, path: /health}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {scheme: HTTPS, port: webhook-api, path: /health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: webhook-api, path: /health}
            periodSeconds: 5
            timeoutSeconds: 5
          # Requests keep coming until the Service has dropped the pod.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.admissionContainerSecurityContext | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "bridle.metadata" (list . ($service | default "yunikorn-admission-controller-service")) | nindent 2 }}
spec:
  type: {{ $values.service.type }}
  selector: {{- include "bridle.selector" $component | nindent 4 }}
  ports:
    - {port: 443, targetPort: webhook-api}
{{- if include "bridle.isOurs" (list . "Secret" "admission-controller-secrets") }}
---
# The controller fills it.
apiVersion: v1
kind: Secret
metadata: {{- include "bridle.metadata" (list . "admission-controller-secrets") | nindent 2 }}
type: Opaque
{{- end }}
{{- if gt (int $values.replicaCount) 1 }}
---
{{ include "bridle.budget" $component }}
{{- end }}
{{- end }}
