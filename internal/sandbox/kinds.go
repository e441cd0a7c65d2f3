package sandbox

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"
)

// definitions has a CustomResourceDefinition for each kind of another project that Bridle reads, in a file of its name.
//
//go:embed kinds/*.yaml
var definitions embed.FS

func nativeGroupFlags() []string {
	return []string{
		"--feature-gates=GenericWorkload=true,WorkloadWithJob=true,CompositePodGroup=true," +
			"TopologyAwareWorkloadScheduling=true,DRAWorkloadResourceClaims=true,PodGroupPreemptionPolicy=true",
		"--runtime-config=scheduling.k8s.io/v1beta1=true,scheduling.k8s.io/v1alpha3=true",
	}
}

// InstallKinds defines other projects' kinds, or all of them if none is named, and waits until they are served.
func (c *Cluster) InstallKinds(ctx context.Context, names ...string) error {
	files, err := fs.Glob(definitions, "kinds/*.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := definitions.ReadFile(file)
		definition := &unstructured.Unstructured{}
		if err == nil {
			err = yaml.Unmarshal(text, definition)
		}
		if err == nil && (len(names) == 0 || slices.Contains(names, definition.GetName())) {
			err = c.install(ctx, definition)
		}
		if err != nil {
			return fmt.Errorf("installing %s: %w", path.Base(file), err)
		}
	}
	return nil
}

// IsDefinition reports whether an object is a CustomResourceDefinition.
func IsDefinition(object Object) bool {
	return object.GetObjectKind().GroupVersionKind().Kind == "CustomResourceDefinition"
}

func (c *Cluster) install(ctx context.Context, kinds ...Object) error {
	for _, definition := range kinds {
		if err := c.Create(ctx, "", definition); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return !slices.ContainsFunc(kinds, func(definition Object) bool { return !c.serves(ctx, definition.GetName()) }), nil
	})
}

func (c *Cluster) serves(ctx context.Context, resource string) bool {
	client := c.served(resource)[resource]
	if client == nil {
		c.mapper.Reset()
		return false
	}
	_, err := client.List(ctx, metav1.ListOptions{})
	return err == nil
}
