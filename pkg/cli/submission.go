package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1alpha3 "k8s.io/api/scheduling/v1alpha3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// submitter makes a question of a user's objects. Dry runs show it what admission would make of them.
type submitter struct {
	*connection
	api.Submission
	objects []*unstructured.Unstructured
	// note tells the user what the answer leaves out.
	note func(string)
}

func dryRun() metav1.CreateOptions { return metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}} }

// unnamed returns metadata that no existing object is in the way of.
func unnamed(meta metav1.ObjectMeta) metav1.ObjectMeta {
	annotations := maps.Clone(meta.Annotations)
	delete(annotations, v1.LastAppliedConfigAnnotation)
	return metav1.ObjectMeta{Namespace: meta.Namespace, GenerateName: meta.Name + "-", Labels: meta.Labels, Annotations: annotations}
}

func (c *connection) submit(ctx context.Context, objects []*unstructured.Unstructured, note func(string)) (*api.Submission, error) {
	s, pods := &submitter{connection: c, objects: objects, note: note}, 0
	for _, object := range objects {
		template, job, err := templateOf(object)
		switch {
		case err != nil:
		case template == nil:
			s.addOther(object)
		case template.Replicas <= 0:
			note(template.Source + " would have no pods.")
		case pods+template.Replicas > api.MaxSubmittedPods || len(s.Templates) == api.MaxTemplates:
			err = fmt.Errorf("one question may have %d pods, from %d objects", api.MaxSubmittedPods, api.MaxTemplates)
		default:
			pods, err = pods+template.Replicas, s.addPods(ctx, template, job)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", sourceOf(object), err)
		}
	}
	if len(s.Templates) == 0 {
		return nil, errors.New("the files have no pods: give a Pod, a Job, a CronJob, a Deployment, a ReplicaSet or a StatefulSet")
	}
	return &s.Submission, nil
}

func (s *submitter) addOther(object *unstructured.Unstructured) {
	switch kind := object.GroupVersionKind(); {
	case strings.HasSuffix(kind.Kind, "PodGroup"):
		group := unstructured.Unstructured{Object: map[string]any{"spec": object.Object["spec"]}}
		group.SetGroupVersionKind(kind)
		group.SetNamespace(object.GetNamespace())
		group.SetName(object.GetName())
		s.Groups = append(s.Groups, group)
	case kind.Kind == "DaemonSet" || kind.Kind == "ReplicationController" || !scheme.Scheme.Recognizes(kind):
		s.note(sourceOf(object) + " is left out. If it would make pods, ask about those.")
	}
}

func (s *submitter) addPods(ctx context.Context, template *api.Template, job *batchv1.Job) error {
	pod := &template.Pod
	name := pod.Name
	pod.ObjectMeta = unnamed(pod.ObjectMeta)
	admitted, err := s.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, dryRun())
	if err != nil {
		return err
	}
	*pod = v1.Pod{ObjectMeta: unnamed(admitted.ObjectMeta), Spec: admitted.Spec}
	pod.Name, pod.GenerateName = name, ""
	if len(pod.Spec.SchedulingGates) > 0 {
		s.note(template.Source + " has scheduling gates. The answer is for when they are gone.")
	}
	dropSecrets(&pod.Spec)
	err = cmp.Or(s.dropNewVolumes(ctx, template), s.addClaims(ctx, template), s.addGroupOf(ctx, job, template))
	s.Templates = append(s.Templates, *template)
	return err
}

// dropSecrets leaves of the containers only what a scheduler goes by. Variables, commands and probes may hold secrets.
func dropSecrets(spec *v1.PodSpec) {
	for _, containers := range [][]v1.Container{spec.Containers, spec.InitContainers} {
		for i, c := range containers {
			containers[i] = v1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		}
	}
}

// dropNewVolumes leaves the volumes whose claims the scheduler can look up, or would wait for.
func (s *submitter) dropNewVolumes(ctx context.Context, template *api.Template) error {
	pod := &template.Pod
	var kept []v1.Volume
	for _, volume := range pod.Spec.Volumes {
		isNew := volume.Ephemeral != nil
		if claim := volume.PersistentVolumeClaim; claim != nil {
			_, err := s.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, claim.ClaimName, metav1.GetOptions{})
			if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
				return err
			}
			made := s.find("PersistentVolumeClaim", pod.Namespace, claim.ClaimName) != nil || claim.ClaimName == volume.Name+"-"+pod.Name
			if isNew = made && err != nil; !isNew {
				kept = append(kept, volume)
			}
		}
		if isNew {
			s.note(fmt.Sprintf("volume %s of %s is yet to be made, and is taken to suit any node.", volume.Name, template.Source))
		}
	}
	pod.Spec.Volumes = kept
	return nil
}

func (s *submitter) find(kind, namespace, name string) *unstructured.Unstructured {
	for _, object := range s.objects {
		if object.GetKind() == kind && object.GetNamespace() == namespace && object.GetName() == name {
			return object
		}
	}
	return nil
}

func (s *submitter) addClaims(ctx context.Context, template *api.Template) error {
	namespace := template.Pod.Namespace
	for _, claim := range template.Pod.Spec.ResourceClaims {
		var err error
		if name := claim.ResourceClaimTemplateName; name != nil {
			err = s.addClaimTemplate(ctx, namespace, *name)
		} else if object := s.find("ResourceClaim", namespace, *claim.ResourceClaimName); object != nil {
			err = s.addClaim(ctx, object, template)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addClaimTemplate prefers the files' to the cluster's.
func (s *submitter) addClaimTemplate(ctx context.Context, namespace, name string) (err error) {
	if slices.ContainsFunc(s.ClaimTemplates, func(t resourcev1.ResourceClaimTemplate) bool { return t.Namespace == namespace && t.Name == name }) {
		return nil
	}
	client := s.client.ResourceV1().ResourceClaimTemplates(namespace)
	var found *resourcev1.ResourceClaimTemplate
	if object := s.find("ResourceClaimTemplate", namespace, name); object == nil {
		found, err = client.Get(ctx, name, metav1.GetOptions{})
	} else if found, err = decode[resourcev1.ResourceClaimTemplate](object); err == nil {
		found.ObjectMeta = unnamed(found.ObjectMeta)
		found, err = client.Create(ctx, found, dryRun())
	}
	if err == nil {
		found.ObjectMeta, found.Spec.Spec.Devices.Config = metav1.ObjectMeta{Namespace: namespace, Name: name}, nil
		s.ClaimTemplates = append(s.ClaimTemplates, *found)
	}
	return err
}

// addClaim leaves one that exists to the scheduler, which knows whether it has its devices.
func (s *submitter) addClaim(ctx context.Context, object *unstructured.Unstructured, user *api.Template) error {
	claim, err := decode[resourcev1.ResourceClaim](object)
	if err != nil {
		return err
	}
	shared := slices.ContainsFunc(s.Claims, func(c resourcev1.ResourceClaim) bool { return c.Namespace == claim.Namespace && c.Name == claim.Name })
	if claim, err = s.client.ResourceV1().ResourceClaims(claim.Namespace).Create(ctx, claim, dryRun()); apierrors.IsAlreadyExists(err) {
		return nil
	} else if err != nil {
		return err
	}
	if shared || user.Replicas > 1 {
		s.note(sourceOf(object) + " is yet to be made, so the answer does not keep the pods that share it on one node.")
	}
	if claim.ObjectMeta, claim.Spec.Devices.Config = (metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name}), nil; !shared {
		s.Claims = append(s.Claims, *claim)
	}
	return nil
}

// addGroupOf adds the PodGroup that the Job controller would make. A cluster in which it makes none drops the Job's field.
func (s *submitter) addGroupOf(ctx context.Context, job *batchv1.Job, template *api.Template) (err error) {
	pod := &template.Pod
	if job == nil || job.Spec.Scheduling == nil || pod.Spec.SchedulingGroup != nil {
		return nil
	}
	job.ObjectMeta = unnamed(metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name})
	if job, err = s.client.BatchV1().Jobs(pod.Namespace).Create(ctx, job, dryRun()); err != nil {
		return err
	} else if job.Spec.Scheduling == nil {
		s.note("this cluster ignores spec.scheduling of " + template.Source + ", so its pods would not start together.")
		return nil
	}
	spec := job.Spec.Scheduling
	if spec.SchedulingPolicy == nil {
		spec.SchedulingPolicy = &schedulingv1alpha3.WorkloadPodGroupSchedulingPolicy{Basic: &schedulingv1alpha3.WorkloadPodGroupBasicSchedulingPolicy{}}
	} else if gang := spec.SchedulingPolicy.Gang; gang != nil && gang.MinCount == nil {
		gang.MinCount = job.Spec.Parallelism
	}
	encoded, err := api.Encode(spec)
	if err != nil {
		return err
	}
	group := unstructured.Unstructured{Object: map[string]any{"spec": encoded.Object}}
	group.SetGroupVersionKind(schedulingv1alpha3.SchemeGroupVersion.WithKind("PodGroup"))
	group.SetNamespace(pod.Namespace)
	group.SetName(job.Name)
	s.Groups, pod.Spec.SchedulingGroup = append(s.Groups, group), &v1.PodSchedulingGroup{PodGroupName: &job.Name}
	return nil
}
