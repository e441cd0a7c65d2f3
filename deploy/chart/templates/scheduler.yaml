{{- /* Not kubeVersion in Chart.yaml, which would refuse a server built from source: that says v0.0.0. */}}
{{- if regexMatch `^v?1\.([12]?[0-9]|3[0-3])\b` .Capabilities.KubeVersion.Version }}
  {{- fail (printf "Bridle needs Kubernetes 1.34 or later, not %s" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $component := list . "yunikorn-scheduler" }}
{{- $plugin := .Values.enableSchedulerPlugin }}
{{- $replicas := int64 .Values.replicaCount }}
{{- $elects := include "bridle.elects" . }}
{{- if and (gt $replicas 1) (ne $elects "true") }}
  {{- fail "service.leaderElection is off in yunikornDefaults or in ConfigMap yunikorn-configs, so replicaCount must be 1" }}
{{- end }}
{{- $handover := include "bridle.handover" . }}
{{- $pod := deepCopy .Values }}
{{- if eq $handover "repel" }}
  {{- $_ := set $pod "affinity" (include "bridle.repellingAffinity" . | fromYaml) }}
{{- end }}
{{- $annotations := dict "bridle/leader-election" $elects }}
{{- with .Values.schedulerConfiguration }}
  {{- $_ := set $annotations "bridle/configuration-checksum" (sha256sum .) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "bridle.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    {{- if eq $handover "rolling" }}
    {{- include "bridle.rollingUpdate" .Values | nindent 4 }}
    {{- else if eq $handover "repel" }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "bridle.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bridle.podLabels" (append $component .Values) | nindent 8 }}
      annotations: {{- merge $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "bridle.podSpec" (list . $pod .Values.podSecurityContext) | nindent 6 }}
      containers:
        - name: yunikorn-scheduler-k8s
          {{- include "bridle.image" ($plugin | ternary (list . .Values.pluginImage "scheduler-plugin") (list . .Values.image "scheduler")) | nindent 10 }}
          args:
            - --standby-token-file=/var/run/secrets/bridle/token
            {{- if .Values.anonymousAccess }}
            - --anonymous-access
            {{- end }}
            {{- range $gate, $enabled := .Values.featureGates }}
            - --feature-gates={{ $gate }}={{ $enabled }}
            {{- end }}
            {{- if $plugin }}
            # The health port serves the probes and the metrics.
            - --secure-port=0
            {{- end }}
            {{- if .Values.schedulerConfiguration }}
            - --config=/etc/bridle/scheduler.yaml
            {{- end }}
          volumeMounts:
            - {name: standby-token, mountPath: /var/run/secrets/bridle, readOnly: true}
            {{- if .Values.schedulerConfiguration }}
            - {name: configuration, mountPath: /etc/bridle, readOnly: true}
            {{- end }}
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- include "bridle.goEnv" .Values | nindent 12 }}
          ports:
            - {name: http1, containerPort: 9080}
            - {name: health, containerPort: 9081}
          startupProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {port: health, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: health, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.schedulerSecurityContext | nindent 12 }}
        {{- if .Values.enableWebService }}
        {{- with .Values.web }}
        - name: yunikorn-scheduler-web
          image: {{ printf "%s:%s" .image.repository (required "web.image.tag must be set" .image.tag) | quote }}
          imagePullPolicy: {{ .image.pullPolicy | default "IfNotPresent" }}
          env:
            {{- if not (include "bridle.webIsOpen" $) }}
            # It calls the REST API on loopback, so whoever reaches it needs no token.
            - {name: LISTEN_ADDRESS, value: "127.0.0.1:9889"}
            {{- end }}
            {{- include "bridle.goEnv" . | nindent 12 }}
          ports:
            - {name: http2, containerPort: 9889}
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext: {{- toYaml $.Values.webSecurityContext | nindent 12 }}
        {{- end }}
        {{- end }}
      volumes:
        # A standby shows this to the leader, over HTTP. The API server does not accept it.
        - name: standby-token
          projected:
            sources:
              - serviceAccountToken: {audience: bridle-scheduler, expirationSeconds: 600, path: token}
        {{- if .Values.schedulerConfiguration }}
        - name: configuration
          configMap: {name: bridle-scheduler-configuration}
        {{- end }}
{{- if gt $replicas 1 }}
---
{{ include "bridle.budget" $component }}
{{- end }}
