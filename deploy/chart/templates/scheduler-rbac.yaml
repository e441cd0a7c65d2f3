{{- /* The names are not Apache's, whose roles are left behind by hooks and belong to no release. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "bridle.name" (list . "bridle-scheduler") }}
  labels: {{- include "bridle.labels" . | nindent 4 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "bridle.metadata" (list . "bridle-scheduler") | nindent 2 }}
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
{{- include "bridle.account" (list . "bridle-scheduler" .Values.serviceAccount) }}
