package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// Object is an API object, or a builder that embeds one.
type Object = fixture.Object

// Create creates the objects in order, and leaves the arguments as they are.
// Those that need a namespace and have none go into the given one.
func (c *Cluster) Create(ctx context.Context, namespace string, objects ...Object) error {
	for _, object := range objects {
		t, err := c.locate(namespace, object)
		if err != nil {
			return err
		}
		if c.Attached() && t.object.GetNamespace() == "" {
			t.object.SetLabels(labels.Merge(t.object.GetLabels(), labels.Set{LabelOwned: "true"}))
		}
		err = t.send(ctx, c.request("POST", t.collection))
		if ns, ok := t.object.(*v1.Namespace); ok && apierrors.IsAlreadyExists(err) {
			err = c.reuseNamespace(ctx, ns)
		}
		if err != nil {
			return fmt.Errorf("creating %s: %w", t, err)
		}
	}
	return nil
}

// reuseNamespace stands in for creating a namespace that Sweep has only emptied.
func (c *Cluster) reuseNamespace(ctx context.Context, wanted *v1.Namespace) error {
	return Update(ctx, c, "", wanted, "", func(ns *v1.Namespace) error {
		if c.Attached() && ns.Labels[LabelOwned] != "true" {
			return errors.New("it exists, and is not the sandbox's")
		}
		ns.Labels, ns.Annotations = wanted.Labels, wanted.Annotations
		return nil
	})
}

// Get returns the stored object with the kind and name of the given one.
func (c *Cluster) Get(ctx context.Context, namespace string, object Object) (Object, error) {
	t, err := c.locate(namespace, object)
	if err != nil {
		return nil, err
	}
	if _, untyped := t.object.(*unstructured.Unstructured); untyped {
		stored, result := &unstructured.Unstructured{}, c.request("GET", t.path()).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
		if err := result.Error(); err != nil {
			return nil, err
		}
		text, _ := result.Raw() // It has no error of its own.
		return stored, stored.UnmarshalJSON(text)
	}
	stored, err := c.request("GET", t.path()).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	return stored.(Object), nil
}

// Update changes the stored object, or a subresource of it, and starts again after a conflict.
func Update[T Object](ctx context.Context, c *Cluster, namespace string, object Object, subresource string, change func(T) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stored, err := c.Get(ctx, namespace, object)
		if err != nil {
			return err
		}
		typed, ok := stored.(T)
		if !ok {
			return fmt.Errorf("%s is a %T, not a %T", object.GetName(), stored, typed)
		}
		if err := change(typed); err != nil {
			return err
		}
		t, err := c.locate(namespace, typed)
		if err != nil {
			return err
		}
		return t.send(ctx, c.request("PUT", path.Join(t.path(), subresource)))
	})
}

// Patch applies a JSON merge patch.
func (c *Cluster) Patch(ctx context.Context, namespace string, object Object, patch []byte) error {
	t, err := c.locate(namespace, object)
	if err != nil {
		return err
	}
	return c.request("PATCH", t.path()).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch).Do(ctx).Error()
}

// Delete deletes the objects as kubectl does, without waiting until they are gone.
func (c *Cluster) Delete(ctx context.Context, namespace string, objects ...Object) error {
	for _, object := range objects {
		t, err := c.locate(namespace, object)
		if err != nil {
			return err
		}
		err = c.request("DELETE", t.path()).Param("propagationPolicy", string(metav1.DeletePropagationBackground)).Do(ctx).Error()
		if err != nil {
			return fmt.Errorf("deleting %s: %w", t, err)
		}
	}
	return nil
}

func (c *Cluster) request(method, path string) *rest.Request {
	return c.Client.CoreV1().RESTClient().Verb(method).AbsPath(path)
}

// target is a private copy of an object, and its place in the API.
type target struct {
	object     Object
	collection string
}

func (c *Cluster) locate(namespace string, object Object) (target, error) {
	// A builder's copy is of the type that it embeds.
	object = object.DeepCopyObject().(Object)
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return target{}, err
	}
	kind := kinds[0]
	object.GetObjectKind().SetGroupVersionKind(kind)
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return target{}, err
	}
	prefix := path.Join("/apis", kind.Group, kind.Version)
	if kind.Group == "" {
		prefix = path.Join("/api", kind.Version)
	}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		prefix = path.Join(prefix, "namespaces", object.GetNamespace())
	}
	return target{object, path.Join(prefix, mapping.Resource.Resource)}, nil
}

func (t target) path() string { return path.Join(t.collection, t.object.GetName()) }

func (t target) String() string { return path.Base(t.collection) + "/" + t.object.GetName() }

func (t target) send(ctx context.Context, request *rest.Request) error {
	if object, untyped := t.object.(*unstructured.Unstructured); untyped {
		body, err := object.MarshalJSON()
		if err != nil {
			return err
		}
		return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Param("fieldValidation", metav1.FieldValidationStrict).Body(body).Do(ctx).Error()
	}
	body, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), t.object)
	if err != nil {
		return err
	}
	return request.SetHeader("Content-Type", runtime.ContentTypeProtobuf).Body(body).Do(ctx).Error()
}

// ReadManifest returns the objects in a YAML file, and refuses unknown fields.
func ReadManifest(file string) ([]Object, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()

	documents := yaml.NewYAMLReader(bufio.NewReader(in))
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	var objects []Object
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if text, err := sigsyaml.YAMLToJSON(document); err == nil && string(text) == "null" {
			continue // only comments
		}
		decoded, _, err := decoder.Decode(document, nil, nil)
		if runtime.IsNotRegisteredError(err) {
			decoded = &unstructured.Unstructured{}
			err = sigsyaml.Unmarshal(document, decoded)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		object, ok := decoded.(Object)
		if !ok {
			return nil, fmt.Errorf("%s: a %T is not a single object", file, decoded)
		}
		objects = append(objects, object)
	}
}
