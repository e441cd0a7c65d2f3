package sandbox

import (
	"context"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// Furnish adds what the examples expect: three nodes in two zones with four
// GPUs each, the class gpu.example.com, and the default storage class local-disk.
func (c *Cluster) Furnish(ctx context.Context) error {
	disks := fixture.StorageClass("local-disk")
	disks.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	objects := []Object{fixture.GPUClass(), disks}
	for _, node := range []struct{ name, zone string }{{"node-1", "zone-a"}, {"node-2", "zone-a"}, {"node-3", "zone-b"}} {
		objects = append(objects, fixture.Node(node.name).CPU("8").Memory("32Gi").Zone(node.zone), fixture.GPUs(node.name, 4))
	}
	return c.Create(ctx, "", objects...)
}
