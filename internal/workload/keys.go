package workload

import sicommon "github.com/apache/yunikorn-scheduler-interface/lib/go/common"

const domain = sicommon.DomainYuniKorn

// Keys that are read both as a pod label and as a pod annotation.
const (
	KeyApplicationID = domain + "app-id"
	KeyQueue         = domain + "queue"
)

// Pod labels.
const (
	LabelApplicationID = "applicationId"
	LabelQueue         = "queue"

	labelSparkApp       = "spark-app-selector"
	labelUsername       = domain + "username"
	labelOldPlaceholder = "placeholder"
)

// Pod annotations. AnnotationAllowPreemption is also read on a PriorityClass.
const (
	AnnotationUserInfo        = domain + "user.info"
	AnnotationAllowPreemption = domain + "allow-preemption"
	AnnotationTaskGroups      = domain + "task-groups"
	AnnotationTaskGroupName   = domain + "task-group-name"

	annotationPolicyParameters = domain + "schedulingPolicyParameters"
	annotationPlaceholder      = sicommon.DomainYuniKornInternal + "placeholder"
	annotationOldPlaceholder   = domain + "placeholder"
)

// The keys by which pods name other projects' groups and tasks.
const (
	annotationVolcanoGroup = "scheduling.k8s.io/group-name"
	keyVolcanoTask         = "volcano.sh/task-spec"
	labelCoschedulingGroup = "scheduling.x-k8s.io/pod-group"
	// annotationReserveOf has the kind and the name of a placeholder's group. The group's own key would make it count as a member.
	annotationReserveOf = sicommon.DomainYuniKornInternal + "pod-group"
)

// Namespace annotations.
const (
	annotationQuota        = domain + "namespace.quota"
	annotationGuaranteed   = domain + "namespace.guaranteed"
	annotationMaxApps      = domain + "namespace.maxApps"
	annotationParentQueue  = domain + "parentqueue"
	annotationOldMaxCPU    = domain + "namespace.max.cpu"
	annotationOldMaxMemory = domain + "namespace.max.memory"
)

// Application and allocation tags that the scheduler interface has no name for.
const (
	tagAppNamespace     = "namespace"
	tagImagePullSecrets = "imagePullSecrets"
	tagParentQueue      = "namespace.parentqueue"

	tagPodNamespace = sicommon.DomainK8s + sicommon.GroupMeta + sicommon.KeyNamespace
	tagPodName      = sicommon.DomainK8s + sicommon.GroupMeta + sicommon.KeyPodName
	tagLabelPrefix  = sicommon.DomainK8s + sicommon.GroupLabel
)
