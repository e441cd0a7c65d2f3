{{- range $name, $account := dict "yunikorn-scheduler" "yunikorn-admin" "yunikorn-admission-controller" "yunikorn-admission-controller" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  replicas: 1
  selector:
    matchLabels: &labels {app: yunikorn, component: {{ $name }}, release: {{ $.Release.Name }}}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: {{ $account }}
      # The spec decides when the pod is gone.
      terminationGracePeriodSeconds: 3600
      containers:
        - name: {{ eq $name "yunikorn-scheduler" | ternary "yunikorn-scheduler-k8s" $name }}
          image: apache/yunikorn
{{- end }}
{{- range $scope := list "Cluster" "" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}Role
metadata:
  name: yunikorn-scheduler
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $scope }}RoleBinding
metadata:
  name: yunikorn-rbac
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $scope }}Role, name: yunikorn-scheduler}
subjects: [{kind: ServiceAccount, name: yunikorn-admin, namespace: {{ $.Release.Namespace }}}]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: yunikorn-defaults
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: v1
kind: Secret
metadata:
  name: admission-controller-secrets
---
apiVersion: v1
kind: Service
metadata:
  name: yunikorn-service
spec:
  selector: {app: yunikorn, component: yunikorn-scheduler, release: {{ .Release.Name }}}
  ports: [{name: yunikorn-core, port: 9080}, {name: yunikorn-service, port: 9889}]
---
apiVersion: v1
kind: Service
metadata:
  name: yunikorn-admission-controller-service
spec:
  selector: {app: yunikorn, component: yunikorn-admission-controller, release: {{ .Release.Name }}}
  ports: [{port: 443, targetPort: 9089}]
