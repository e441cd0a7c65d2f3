package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/utils/ptr"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// maxObjects bounds what is read for one question, most of which may have nothing to do with pods.
const maxObjects = 10000

// readObjects reads files as kubectl does, and gives each object a namespace.
func (p *plugin) readObjects(files resource.FilenameOptions) (objects []*unstructured.Unstructured, err error) {
	namespace, chosen, err := p.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	err = resource.NewLocalBuilder().Unstructured().FilenameParam(false, &files).Flatten().Do().Visit(func(info *resource.Info, err error) error {
		if err != nil {
			return err
		}
		object := info.Object.(*unstructured.Unstructured)
		switch own := object.GetNamespace(); {
		case len(objects) == maxObjects:
			return fmt.Errorf("the files have more than %d objects", maxObjects)
		case own == "":
			object.SetNamespace(namespace)
		case chosen && own != namespace:
			return fmt.Errorf("%s is in the namespace %s, but --namespace says %s", sourceOf(object), own, namespace)
		}
		objects = append(objects, object)
		return nil
	})
	if err == nil && len(objects) == 0 {
		err = errors.New("the files have no objects")
	}
	return objects, err
}

func nameOf(object *unstructured.Unstructured) string {
	return cmp.Or(object.GetName(), strings.TrimRight(object.GetGenerateName(), "-."))
}

func sourceOf(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GetKind()) + "/" + nameOf(object)
}

// decode refuses unknown fields, as kubectl does: with a misspelt one, the answer would be for another pod.
func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)
}

// templateOf returns the pods that an object would have at first, or nil if it is of no kind that is known to have any.
// With them comes the Job that would make them, if one would.
func templateOf(object *unstructured.Unstructured) (*api.Template, *batchv1.Job, error) {
	from := func(pods v1.PodTemplateSpec, replicas *int32) *api.Template {
		pods.Name, pods.Namespace = nameOf(object), object.GetNamespace()
		return &api.Template{Source: sourceOf(object), Replicas: int(ptr.Deref(replicas, 1)), Pod: v1.Pod{ObjectMeta: pods.ObjectMeta, Spec: pods.Spec}}
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		pod, err := decode[v1.Pod](object)
		return from(v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, nil), nil, err
	case "Deployment.apps":
		deployment, err := decode[appsv1.Deployment](object)
		return from(deployment.Spec.Template, deployment.Spec.Replicas), nil, err
	case "ReplicaSet.apps":
		set, err := decode[appsv1.ReplicaSet](object)
		return from(set.Spec.Template, set.Spec.Replicas), nil, err
	case "StatefulSet.apps":
		set, err := decode[appsv1.StatefulSet](object)
		template := from(set.Spec.Template, set.Spec.Replicas)
		template.IndexLabel = appsv1.PodIndexLabel
		for _, claim := range set.Spec.VolumeClaimTemplates {
			source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + nameOf(object)}}
			template.Pod.Spec.Volumes = append(template.Pod.Spec.Volumes, v1.Volume{Name: claim.Name, VolumeSource: source})
		}
		return template, nil, err
	case "Job.batch":
		job, err := decode[batchv1.Job](object)
		return asJob(from(job.Spec.Template, job.Spec.Parallelism), &job.Spec), job, err
	case "CronJob.batch":
		cron, err := decode[batchv1.CronJob](object)
		job := &batchv1.Job{Spec: cron.Spec.JobTemplate.Spec}
		return asJob(from(job.Spec.Template, job.Spec.Parallelism), &job.Spec), job, err
	default:
		return nil, nil, nil
	}
}

// asJob adds what the Job controller would. The Job's time limit counts from the same moment as that of a pod which starts at once.
func asJob(template *api.Template, job *batchv1.JobSpec) *api.Template {
	pod := &template.Pod
	if job.Completions != nil {
		template.Replicas = min(template.Replicas, int(*job.Completions))
	}
	if ptr.Deref(job.CompletionMode, "") == batchv1.IndexedCompletion {
		template.IndexLabel = batchv1.JobCompletionIndexAnnotation
	}
	if limit := job.ActiveDeadlineSeconds; limit != nil && *limit > 0 {
		pod.Spec.ActiveDeadlineSeconds = new(min(*limit, ptr.Deref(pod.Spec.ActiveDeadlineSeconds, math.MaxInt32)))
	}
	pod.Labels = labels.Merge(labels.Set{"job-name": pod.Name, batchv1.JobNameLabel: pod.Name}, pod.Labels)
	return template
}
