# The names follow Apache YuniKorn's chart, so that its values files carry over.
# Values at the top level are the scheduler's.

# Names a further installation in a cluster that has one. Its scheduler is bridle-NAME.
installation: ""

# One replica schedules and the others stand by.
replicaCount: 2
serviceAccount: yunikorn-admin
imagePullSecrets: []

# An empty tag stands for the one that `make images` gives, such as scheduler-0.2.0.
image:
  repository: localhost/bridle
  tag: ""
  pullPolicy: IfNotPresent

# Runs kube-scheduler with Bridle as a plugin, from pluginImage.
enableSchedulerPlugin: false
pluginImage:
  repository: localhost/bridle
  tag: ""
  pullPolicy: IfNotPresent

# The text of a KubeSchedulerConfiguration, passed with --config. In plugin mode it needs
# `leaderElection: {leaderElect: false}`: the role does not grant kube-scheduler's own Lease.
schedulerConfiguration: ""

# The keys of ConfigMap yunikorn-defaults. The chart adds service.leaderElection: "true".
yunikornDefaults: {}

resources:
  requests: {cpu: 200m, memory: 1Gi}
  limits: {cpu: "4", memory: 2Gi}
goGC: 100
# Sets GOMEMLIMIT to this part of the memory limit.
goMemoryLimitPercentage: 80
# Sets it to a size such as 1536MiB instead.
goMemoryLimit: ""

hostNetwork: false
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}

# Kubernetes feature gates that the cluster has changed, such as DRAExtendedResource: true.
featureGates: {}

# Leaves out the definitions of Bridle's kinds, for a cluster that gets them in another way.
skipDefinitions: false

# Who may use kubectl bridle, as the subjects of a RoleBinding.
tenants:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

# Opens the REST API and the web UI to every caller that can reach them, with no token.
anonymousAccess: false

# With another type than ClusterIP, the web UI is open to whoever can reach it.
service:
  type: ClusterIP
  port: 9080
  portWeb: 9889

# Leads to the web UI, and so opens it to whoever can reach it. Without the UI, leads to the REST API.
ingress:
  enabled: false
  ingressClassName: ""
  annotations: {}
  # Each has a host and a list of paths.
  hosts: []
  pathType: Prefix
  tls: []

# Closes the REST API and the web UI to all but the scheduler's pods and these peers.
networkPolicy:
  enabled: false
  from: []

# Apache YuniKorn's web UI, as a second container in the scheduler's pods.
enableWebService: true
web:
  image:
    repository: apache/yunikorn
    tag: web-1.9.0
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 100m, memory: 100Mi}
    limits: {cpu: 200m, memory: 500Mi}
  goGC: 100
  goMemoryLimitPercentage: 60
  goMemoryLimit: ""

embedAdmissionController: true
admissionController:
  replicaCount: 2
  serviceAccount: yunikorn-admission-controller
  # Refuses tenants' pods and workloads while no replica answers.
  failClosed: false
  image:
    repository: localhost/bridle
    tag: ""
    pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: "1", memory: 500Mi}
  goGC: 100
  goMemoryLimitPercentage: 60
  goMemoryLimit: ""
  # Needed where the API server cannot reach the pod network. The restricted
  # Pod Security level forbids it.
  hostNetwork: false
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  service:
    type: ClusterIP

podSecurityContext: &pod
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
admissionPodSecurityContext: *pod

schedulerSecurityContext: &container
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
webSecurityContext: *container
admissionContainerSecurityContext: *container
