# Rendered from deploy/chart by `make manifest`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: yunikorn
---
# Source: bridle/templates/question-policy.yaml
# Nobody deletes questions while no scheduler runs.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: "bridle-tenant"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  hard: {count/questions.bridle.dev: "1000"}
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
# Source: bridle/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: questions.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: Question, plural: questions, singular: question}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      selectableFields:
        - jsonPath: .spec.asker.username
      additionalPrinterColumns:
        - {name: Asker, type: string, jsonPath: .spec.asker.username}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A question from kubectl bridle to the scheduler. It lives for a minute at most, and is no API for other programs.
          required: [spec]
          properties:
            spec:
              type: object
              required: [asker]
              properties:
                asker:
                  type: object
                  description: Whoever has created the object, as a SelfSubjectReview shows them.
                  required: [username]
                  properties:
                    username: {type: string, minLength: 1}
                    uid: {type: string}
                    groups: {type: array, items: {type: string}}
                    extra: {type: object, additionalProperties: {type: array, items: {type: string}}}
                jobs:
                  type: object
                  properties:
                    namespace: {type: string, maxLength: 63}
                    queue: {type: string, maxLength: 1024}
                why:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, maxLength: 63}
                    name: {type: string, minLength: 1, maxLength: 1024}
                    pod: {type: boolean}
                fit: {type: string, maxLength: 131072, description: "The pods, groups and claims that a user might create, as JSON."}
            status:
              type: object
              description: The answer.
              x-kubernetes-preserve-unknown-fields: true
---
# Source: bridle/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: Queue, plural: queues, singular: queue, shortNames: [bq]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Running, type: integer, jsonPath: .status.runningJobs}
        - {name: Waiting, type: integer, jsonPath: .status.waitingJobs}
        - {name: Used, type: string, jsonPath: .status.summary.used}
        - {name: Guaranteed, type: string, jsonPath: .status.summary.guaranteed}
        - {name: Max, type: string, jsonPath: .status.summary.max}
        - {name: Asked, type: string, jsonPath: .status.summary.waiting, priority: 1}
        - {name: Oldest, type: date, jsonPath: .status.waitingSince, priority: 1}
        - {name: Dynamic, type: boolean, jsonPath: .status.dynamic, priority: 1}
        - {name: Path, type: string, jsonPath: .status.path, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          description: A view of one queue. The scheduler undoes edits; change the queue in ConfigMap yunikorn-configs.
          properties:
            status:
              type: object
              description: The queue's limits, and the totals of the queue and those below it.
              properties:
                path: {type: string, description: The queue's full name.}
                state: {type: string, description: "Active, or Draining once the queue has left the queue file."}
                dynamic: {type: boolean, description: Whether a placement rule has made the queue.}
                guaranteed: {type: object, additionalProperties: {type: string}, description: What the queue may preempt for.}
                max:
                  type: object
                  additionalProperties: {type: string}
                  description: The least of its own maximum and those above it. The root's is the size of the cluster.
                maxApplications: {type: integer, description: How many applications may run at once.}
                used: {type: object, additionalProperties: {type: string}, description: What the pods on nodes are charged.}
                borrowed: {type: object, additionalProperties: {type: string}, description: The part of used that is above guaranteed.}
                waiting: {type: object, additionalProperties: {type: string}, description: What the pods without a node ask for.}
                runningJobs: {type: integer, description: "Jobs that have a pod on a node."}
                waitingJobs: {type: integer, description: "Jobs that have a pod without a node."}
                waitingSince: {type: string, format: date-time, description: When the oldest waiting pod was created.}
                summary: {type: object, additionalProperties: {type: string}, description: "The amounts as text, for kubectl get."}
---
# Source: bridle/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queueusages.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: QueueUsage, plural: queueusages, singular: queueusage}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Counted until, type: string, jsonPath: .countedUntil}
      schema:
        openAPIV3Schema:
          type: object
          description: One part of one day's usage by each queue. Read it with kubectl bridle usage.
          required: [day, countedUntil]
          properties:
            day: {type: string, format: date, description: "The day, in UTC."}
            countedUntil: {type: string, format: date-time, description: The moment up to which the totals go.}
            totals:
              type: array
              items:
                type: object
                required: [queue]
                properties:
                  queue: {type: string}
                  seconds: {type: object, additionalProperties: {type: number}, description: "Amounts times seconds, by resource."}
---
# Source: bridle/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: userusages.bridle.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bridle.dev
  scope: Namespaced
  names: {kind: UserUsage, plural: userusages, singular: userusage}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Counted until, type: string, jsonPath: .countedUntil}
      schema:
        openAPIV3Schema:
          type: object
          description: One part of one day's usage by each user in each queue. Read it with kubectl bridle usage.
          required: [day, countedUntil]
          properties:
            day: {type: string, format: date, description: "The day, in UTC."}
            countedUntil: {type: string, format: date-time, description: The moment up to which the totals go.}
            totals:
              type: array
              items:
                type: object
                required: [queue, user]
                properties:
                  queue: {type: string}
                  user: {type: string}
                  seconds: {type: object, additionalProperties: {type: number}, description: "Amounts times seconds, by resource."}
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
  # It leaves a DaemonSet's pod alone if the node is outside service.nodeSelector.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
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
    resourceNames:
      - yunikorn-admission-controller-mutations
      - yunikorn-admission-controller-validations
    verbs: [get, update, delete]
  # It notes there who may name any user.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [bridle-identity]
    verbs: [get, patch]
---
# Source: bridle/templates/reader-rbac.yaml
# Bind this role to whoever may read the REST API from outside the scheduler's pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bridle-reader
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - nonResourceURLs: [/ws/v1/*]
    verbs: [get]
  - nonResourceURLs: [/ws/v1/validate-conf]
    verbs: [post]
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
  # The time limits of pods, for backfill.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # Placement by measured load.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  # The NUMA zones of nodes.
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [nodeinfo.volcano.sh]
    resources: [numatopologies]
    verbs: [list, watch]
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
  # Callers of the REST API.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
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
  # The devices of pods that have finished while no scheduler ran, for the totals of usage.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [get]
  # Gangs that PodGroups declare. Volcano's kind has its status in the object itself.
  - apiGroups: [scheduling.k8s.io, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [compositepodgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io, scheduling.volcano.sh]
    resources: [podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [patch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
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
  # It warns of what a change to the queues would do to running work.
  - apiGroups: [bridle.dev]
    resources: [queues]
    verbs: [list]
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
  # Queues as objects, and the totals of usage.
  - apiGroups: [bridle.dev]
    resources: [queues, queueusages, userusages]
    verbs: [get, list, watch, create, update, delete]
  # The questions of kubectl bridle. A dry run of creating one shows whether their policy is in force.
  - apiGroups: [bridle.dev]
    resources: [questions]
    verbs: [get, list, watch, create, delete, deletecollection]
  - apiGroups: [bridle.dev]
    resources: [questions/status]
    verbs: [patch]
---
# Source: bridle/templates/tenant-rbac.yaml
# What kubectl bridle needs. None of it names a job or a user.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "bridle-tenant"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - apiGroups: [bridle.dev]
    resources: [queues, queueusages]
    verbs: [get, list, watch]
  # Whoever may list questions can read the answers that others get.
  - apiGroups: [bridle.dev]
    resources: [questions]
    verbs: [create, get, delete]
---
# Source: bridle/templates/tenant-rbac.yaml
# Bind this role to whoever may see what each user has used.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "bridle-usage-reader"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
rules:
  - apiGroups: [bridle.dev]
    resources: [queueusages, userusages]
    verbs: [get, list, watch]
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
# Source: bridle/templates/tenant-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "bridle-tenant"
  namespace: "yunikorn"
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bridle-tenant}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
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
          image: "localhost/bridle:admission-0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--scheduler-service-account=yunikorn-admin"
            - --owner-cluster-role=bridle-admission-controller
            - --policy-binding=bridle-identity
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
          image: "localhost/bridle:scheduler-0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --standby-token-file=/var/run/secrets/bridle/token
          volumeMounts:
            - {name: standby-token, mountPath: /var/run/secrets/bridle, readOnly: true}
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
            # It calls the REST API on loopback, so whoever reaches it needs no token.
            - {name: LISTEN_ADDRESS, value: "127.0.0.1:9889"}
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
      volumes:
        # A standby shows this to the leader, over HTTP. The API server does not accept it.
        - name: standby-token
          projected:
            sources:
              - serviceAccountToken: {audience: bridle-scheduler, expirationSeconds: 600, path: token}
---
# Source: bridle/templates/scheduler-priority.yaml
# Without this the Lease would share the API server's level for service accounts with a burst of binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: bridle-leader-election
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: "yunikorn", name: "yunikorn-admin"}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["yunikorn"]
          verbs: [get, create, update]
---
# Source: bridle/templates/identity-policy.yaml
# The API server itself keeps tenants from claiming another's identity, so the webhook may fail open.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bridle-identity
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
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
          name in params.metadata.?annotations[?'bridle/schedulers'].orValue("yunikorn").split(',') ||
          name != 'yunikorn' && !name.startsWith('bridle-') &&
          namespaceObject.metadata.?labels[?'bridle.dev/installation'].orValue('') == "")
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
      expression: request.userInfo.username == "system:serviceaccount:yunikorn:yunikorn-admin"
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    - name: trustedUsers
      expression: >-
        params.metadata.?annotations[?'bridle/trusted-users'].orValue("^system:serviceaccount:kube-system:")
        .split(',').filter(e, e != '')
    - name: trustedGroups
      expression: >-
        params.metadata.?annotations[?'bridle/trusted-groups'].orValue("")
        .split(',').filter(e, e != '')
    # The second line is for Bridle's own pods, which no setting may keep from being replaced.
    - name: mayNameAnyone
      expression: >-
        variables.byScheduler && variables.arePlaceholders[0] ||
        request.namespace == "yunikorn" && variables.metadata[0].?labels[?'app'].orValue('') == 'yunikorn' ||
        variables.trustedUsers.exists(e, request.userInfo.username.matches(e)) ||
        variables.trustedGroups.exists(e, variables.groups.exists(g, g.matches(e)))
    # CEL cannot parse JSON. So a stamp must have one of two forms, and its strings are compared as they are written.
    - name: stampIsWellFormed
      expression: >-
        variables.stamps[0].matches(r'^\s*\{(?:USER(?:,GROUPS)?|GROUPS,USER)\}\s*$'
          .replace('USER', r'\s*"user"\s*:STRING')
          .replace('GROUPS', r'\s*"groups"\s*:\s*\[(?:STRING(?:,STRING)*|\s*)\]\s*')
          .replace('STRING', r'\s*"(?:[^"\\]|\\.)*"\s*'))
    - name: stampStrings
      expression: >-
        variables.stamps[0].replace('<', r'\u003c').replace('>', r'\u003e').replace('&', r'\u0026').replace('\u2028', r'\u2028').replace('\u2029', r'\u2029').findAll(r'"(?:[^"\\]|\\.)*"')
    - name: userAt
      expression: >-
        variables.stampStrings[0] == '"user"' ? 1 : size(variables.stampStrings) - 1
    - name: stampGroups
      expression: >-
        variables.stampStrings.transformList(i, s, variables.userAt == 1 ? i > 2 : i > 0 && i < variables.userAt - 1, s)
    - name: ownGroups
      expression: >-
        variables.groups.map(g, strings.quote(g).replace('<', r'\u003c').replace('>', r'\u003e').replace('&', r'\u0026').replace('\u2028', r'\u2028').replace('\u2029', r'\u2029'))
    - name: stampIsOwn
      expression: >-
        variables.stampIsWellFormed &&
        variables.stampStrings[variables.userAt] == strings.quote(request.userInfo.username).replace('<', r'\u003c').replace('>', r'\u003e').replace('&', r'\u0026').replace('\u2028', r'\u2028').replace('\u2029', r'\u2029') &&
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
# Source: bridle/templates/question-policy.yaml
# The scheduler answers by the rights of spec.asker, so that must be true. It answers nobody while this policy is not in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bridle-tenant
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "yunikorn"}
    resourceRules:
      - apiGroups: [bridle.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [questions]
  variables:
    - {name: claimed, expression: dyn(object).spec.asker}
    - {name: metadata, expression: dyn(object).metadata}
  validations:
    - expression: >-
        variables.claimed.username == request.userInfo.username &&
        variables.claimed.?uid.orValue('') == request.userInfo.?uid.orValue('') &&
        variables.claimed.?groups.orValue([]) == request.userInfo.?groups.orValue([]) &&
        variables.claimed.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      reason: Forbidden
      message: spec.asker must be your own identity
    # A finalizer would hold up the deletion of the namespace, and the others are of any size.
    - expression: >-
        !has(variables.metadata.finalizers) && !has(variables.metadata.ownerReferences) &&
        size(variables.metadata.?labels.orValue({})) <= 16 &&
        size(variables.metadata.?annotations.orValue({})) <= 16 &&
        variables.metadata.?annotations.orValue({}).all(key, size(variables.metadata.annotations[key]) <= 1024)
      reason: Forbidden
      message: a question has no finalizer or owner, and only a few short labels and annotations
---
# Source: bridle/templates/identity-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bridle-identity
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  policyName: bridle-identity
  validationActions: [Deny]
  paramRef: {name: bridle-identity, parameterNotFoundAction: Allow}
---
# Source: bridle/templates/question-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bridle-tenant
  labels:
    app: yunikorn
    app.kubernetes.io/name: bridle
spec:
  policyName: bridle-tenant
  validationActions: [Deny]
