package numa

import (
	"encoding/json"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/bridle-scheduler/bridle/internal/kube"
)

// formatID orders the kinds of report. If a node has both, the first counts.
type formatID int

const (
	formatNodeResourceTopology formatID = iota
	formatNumatopology
	formatCount
)

// annotationWritten exists only in memory. It keeps the time that goes with an object's managed fields.
const annotationWritten = "written"

// format is one kind of report.
type format struct {
	id       formatID
	versions []schema.GroupVersionResource
	// read returns nil for a node whose kubelet refuses no pod.
	read func(*unstructured.Unstructured) (*report, error)
}

// feed returns the kind to follow so that its objects reach the records. It calls start before it sets any.
func (f format) feed(log klog.Logger, into *records, start func()) kube.OptionalKind {
	kind := f.versions[0].GroupResource().String()
	return kube.OptionalKind{
		Versions: f.versions,
		Trim:     keepWriteTime,
		Set: func(object *unstructured.Unstructured) {
			r, err := f.read(object)
			if err != nil {
				log.Error(err, "A NUMA report cannot be read, so its node takes no pod that may need alignment", "kind", kind, "node", object.GetName())
				r = &report{unreadable: true}
			}
			if r != nil {
				// Without a time, the report is older than every pod.
				r.written, _ = time.Parse(time.RFC3339, object.GetAnnotations()[annotationWritten])
				start()
			}
			into.set(f.id, object.GetName(), r)
		},
		Remove: func(object *unstructured.Unstructured) { into.set(f.id, object.GetName(), nil) },
		Changed: func(_ kube.Served, err error) {
			switch {
			case err == nil || errors.Is(err, kube.ErrNotInstalled):
			case apierrors.IsForbidden(err):
				log.Info("NUMA reports are ignored until the scheduler may list and watch them", "kind", kind)
			default:
				log.Error(err, "NUMA reports are ignored while they cannot be listed", "kind", kind)
			}
		},
	}
}

// keepWriteTime may be called twice for one object.
func keepWriteTime(object *unstructured.Unstructured) {
	var written time.Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	if !written.IsZero() {
		object.SetAnnotations(map[string]string{annotationWritten: written.Format(time.RFC3339)})
	}
}

func decode[T any](object *unstructured.Unstructured) (typed T, err error) {
	text, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(text, &typed)
	}
	return typed, err
}
