# Rendered from deploy/chart by `make manifest`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: yunikorn
---
# Source: bridle/templates/admission.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "yunikorn-admission-controller"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: yunikorn
      component: yunikorn-admission-controller
      release: "yunikorn"
---
# Source: bridle/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "yunikorn-scheduler"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: yunikorn
      component: yunikorn-scheduler
      release: "yunikorn"
---
# Source: bridle/templates/admission-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "yunikorn-admission-controller"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
---
# Source: bridle/templates/scheduler-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "yunikorn-admin"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
---
# Source: bridle/templates/admission.yaml
# The controller fills it.
apiVersion: v1
kind: Secret
metadata:
  name: "admission-controller-secrets"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
type: Opaque
---
# Source: bridle/templates/configuration.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: "yunikorn-defaults"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
  annotations:
    helm.sh/resource-policy: keep
data:
  service.leaderElection: "true"
---
# Source: bridle/templates/admission-rbac.yaml
# The controller makes this role the owner of its webhooks, so they go when it does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bridle-admission-controller
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [bridle-admission-controller]
    verbs: [get]
  # A right to create cannot be limited to a name.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [create]
  # Some clusters let only those who may delete an object give it an owner.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-mutations, yunikorn-admission-controller-validations]
    verbs: [get, update, delete]
---
# Source: bridle/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bridle-scheduler
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  # What the scheduler and kube-scheduler's plugins watch.
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  # A pod can arrive before its namespace or its class has.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  # Placement by measured load.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  # Binds whose outcome is unknown, placeholders and victims.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Placeholders and claims block their owner's deletion, for which some clusters ask this.
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Volumes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [update]
  # Devices.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, create, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding, resourceclaims/status]
    verbs: [patch, update]
---
# Source: bridle/templates/admission-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bridle-admission-controller
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bridle-admission-controller}
subjects:
  - {kind: ServiceAccount, namespace: "yunikorn", name: "yunikorn-admission-controller"}
---
# Source: bridle/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bridle-scheduler
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bridle-scheduler}
subjects:
  - {kind: ServiceAccount, namespace: "yunikorn", name: "yunikorn-admin"}
---
# Source: bridle/templates/admission-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "bridle-admission-controller"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [admission-controller-secrets]
    verbs: [get, list, watch, update]
---
# Source: bridle/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "bridle-scheduler"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yunikorn-configs, yunikorn-defaults]
    verbs: [get, list, watch]
  # A right to create cannot be limited to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [yunikorn-scheduler]
    verbs: [get, update]
---
# Source: bridle/templates/admission-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bridle-admission-controller
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bridle-admission-controller}
subjects:
  - {kind: ServiceAccount, namespace: "yunikorn", name: "yunikorn-admission-controller"}
---
# Source: bridle/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bridle-scheduler
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bridle-scheduler}
subjects:
  - {kind: ServiceAccount, namespace: "yunikorn", name: "yunikorn-admin"}
---
# Source: bridle/templates/admission.yaml
apiVersion: v1
kind: Service
metadata:
  name: "yunikorn-admission-controller-service"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  type: ClusterIP
  selector:
    app: yunikorn
    component: yunikorn-admission-controller
    release: "yunikorn"
  ports:
    - {port: 443, targetPort: webhook-api}
---
# Source: bridle/templates/scheduler-network.yaml
apiVersion: v1
kind: Service
metadata:
  name: "yunikorn-service"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  type: ClusterIP
  selector:
    app: yunikorn
    component: yunikorn-scheduler
    release: "yunikorn"
  ports:
    - {name: yunikorn-core, port: 9080, targetPort: 9080}
    - {name: yunikorn-service, port: 9889, targetPort: 9889}
---
# Source: bridle/templates/admission.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "yunikorn-admission-controller"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app: yunikorn
      component: yunikorn-admission-controller
      release: "yunikorn"
  template:
    metadata:
      labels:
        app: yunikorn
        app.kubernetes.io/name: bridle
        component: yunikorn-admission-controller
        release: yunikorn
    spec:
      serviceAccountName: "yunikorn-admission-controller"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: yunikorn-admission-controller
          image: "localhost/bridle:admission-0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--scheduler-service-account=yunikorn-admin"
            - --owner-cluster-role=bridle-admission-controller
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: GOGC
              value: "100"
            - name: GOMEMLIMIT
              value: "314572800"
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
          resources:
            limits:
              cpu: "1"
              memory: 500Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
# Source: bridle/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "yunikorn-scheduler"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  replicas: 2
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: yunikorn
      component: yunikorn-scheduler
      release: "yunikorn"
  template:
    metadata:
      labels:
        app: yunikorn
        app.kubernetes.io/name: bridle
        component: yunikorn-scheduler
        release: yunikorn
      annotations:
        bridle/leader-election: "true"
    spec:
      serviceAccountName: "yunikorn-admin"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: yunikorn-scheduler-k8s
          image: "localhost/bridle:scheduler-0.1.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: GOGC
              value: "100"
            - name: GOMEMLIMIT
              value: "1717986918"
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
          resources:
            limits:
              cpu: "4"
              memory: 2Gi
            requests:
              cpu: 200m
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
        - name: yunikorn-scheduler-web
          image: "apache/yunikorn:web-1.9.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: GOGC
              value: "100"
            - name: GOMEMLIMIT
              value: "314572800"
          ports:
            - {name: http2, containerPort: 9889}
          resources:
            limits:
              cpu: 200m
              memory: 500Mi
            requests:
              cpu: 100m
              memory: 100Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
