package usage

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/bridle-scheduler/bridle/internal/api"
)

// store has the objects of one kind.
type store struct {
	objects dynamic.ResourceInterface
	names   metadata.ResourceInterface
	turn    func(context.Context) context.Context
}

// lastDay returns the parts of the last day that has any. It passes over days that only a wrong clock could have written.
func (s store) lastDay(ctx context.Context, now time.Time) ([]*api.Usage, error) {
	all, err := s.names.List(s.turn(ctx), metav1.ListOptions{LabelSelector: api.DaysBefore(endOfDay(now.Add(maxSkew)))})
	if err != nil || len(all.Items) == 0 {
		return nil, err
	}
	last := ""
	for _, object := range all.Items {
		last = max(last, object.Labels[api.LabelDay])
	}
	list, err := s.objects.List(s.turn(ctx), metav1.ListOptions{LabelSelector: api.LabelDay + "=" + last})
	if err != nil {
		return nil, err
	}
	parts := make([]*api.Usage, len(list.Items))
	for i := range list.Items {
		if parts[i], err = api.Decode[api.Usage](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// write stores a part over whatever has its name. That may be an earlier write whose answer was lost, or an edit.
func (s store) write(ctx context.Context, usage *api.Usage) error {
	err := s.put(ctx, usage)
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
		return err
	}
	current, err := s.names.Get(s.turn(ctx), usage.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		current = &metav1.PartialObjectMetadata{}
	} else if err != nil {
		return err
	}
	usage.ResourceVersion = current.ResourceVersion
	return s.put(ctx, usage)
}

func (s store) put(ctx context.Context, usage *api.Usage) error {
	usage.ObjectMeta = metav1.ObjectMeta{Name: usage.Name, Labels: usage.Labels, ResourceVersion: usage.ResourceVersion}
	object, err := api.Encode(usage)
	if err != nil {
		return err
	}
	if usage.ResourceVersion == "" {
		object, err = s.objects.Create(s.turn(ctx), object, metav1.CreateOptions{})
	} else {
		object, err = s.objects.Update(s.turn(ctx), object, metav1.UpdateOptions{})
	}
	if err == nil {
		usage.ResourceVersion = object.GetResourceVersion()
	}
	return err
}

// prune deletes the days before the one that a moment is in.
func (s store) prune(ctx context.Context, first time.Time) error {
	old, err := s.names.List(s.turn(ctx), metav1.ListOptions{LabelSelector: api.DaysBefore(first)})
	if err != nil {
		return err
	}
	for _, object := range old.Items {
		if err := s.objects.Delete(s.turn(ctx), object.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
