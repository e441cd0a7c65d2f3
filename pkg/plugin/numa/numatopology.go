package numa

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// numatopology is Volcano's kind. It describes CPUs only, and does not name the kubelet's scope.
func numatopology() format {
	return format{
		id:       formatNumatopology,
		versions: []schema.GroupVersionResource{{Group: "nodeinfo.volcano.sh", Version: "v1alpha1", Resource: "numatopologies"}},
		read:     readNumatopology,
	}
}

type numatopologyObject struct {
	Spec struct {
		Policies    struct{ CPUManagerPolicy, TopologyManagerPolicy string }
		ResReserved struct{ CPU string }
		// Allocatable lists the CPUs that no container has for itself.
		NumaRes   struct{ CPU struct{ Allocatable string } }
		CPUDetail map[int]struct{ NUMA, Core int }
	}
}

func readNumatopology(object *unstructured.Unstructured) (*report, error) {
	topology, err := decode[numatopologyObject](object)
	if err != nil {
		return nil, err
	}
	spec := topology.Spec
	if !refusesPods(spec.Policies.TopologyManagerPolicy) || spec.Policies.CPUManagerPolicy != "static" {
		return nil, nil
	}
	free, err := parseCPUList(spec.NumaRes.CPU.Allocatable)
	if err != nil {
		return nil, fmt.Errorf("numares: %w", err)
	}
	reserved, err := parseAmount(cmp.Or(spec.ResReserved.CPU, "0"))
	if err != nil {
		return nil, fmt.Errorf("resReserved: %w", err)
	}
	// The report gives only the number of reserved CPUs. The kubelet takes them from its first cores.
	var ids []int
	for id := range spec.CPUDetail {
		ids = append(ids, id)
	}
	slices.SortFunc(ids, func(a, b int) int {
		one, other := spec.CPUDetail[a], spec.CPUDetail[b]
		return cmp.Or(cmp.Compare(one.NUMA, other.NUMA), cmp.Compare(one.Core, other.Core), cmp.Compare(a, b))
	})
	zones := map[int]zone{}
	for i, id := range ids {
		number := spec.CPUDetail[id].NUMA
		cpus := zones[number][v1.ResourceCPU]
		cpus.capacity++
		if int64(i) >= reserved {
			cpus.allocatable++
			if slices.ContainsFunc(free, func(r cpuRange) bool { return r.first <= id && id <= r.last }) {
				cpus.available++
			}
		}
		zones[number] = zone{v1.ResourceCPU: cpus}
	}
	return newReport(spec.Policies.TopologyManagerPolicy, false, zones)
}

type cpuRange struct{ first, last int }

// parseCPUList reads a list such as "0-3,8". The cpuset package would use memory for each number of a huge range.
func parseCPUList(text string) (ranges []cpuRange, _ error) {
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || last < first {
			return nil, fmt.Errorf("%.80q is not a range of CPUs", item)
		}
		ranges = append(ranges, cpuRange{first, last})
	}
	return ranges, nil
}
