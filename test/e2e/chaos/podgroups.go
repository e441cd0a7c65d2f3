package chaos

import (
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bridle-scheduler/bridle/internal/sandbox/fixture"
)

// way is how a gang is declared.
type way struct {
	name string
	// apiVersion is that of its PodGroup, and empty for YuniKorn's annotations.
	apiVersion string
}

// ways returns those that can declare a job of some kind. A single pod needs none.
func (k kind) ways() []way {
	all := []way{{"Volcano", fixture.Volcano}, {"coscheduling", fixture.Coscheduling}}
	switch {
	case !k.gang:
		return []way{{}}
	case k.driver:
		return all // The others have no minResources.
	case os.Getenv("BRIDLE_E2E_VERSION") == "":
		all = append(all, way{"native", fixture.Native}) // The sandbox serves that kind only as its own release.
	}
	return append(all, way{name: "annotations"})
}

// declare makes a job's pods a gang, of which each member has some needs.
func (j *job) declare(pod fixture.PodBuilder, needs []string) fixture.PodBuilder {
	if pod = pod.App(j.name); j.way.apiVersion == "" {
		return pod.Gang(fixture.Group("workers", gangSize, needs...)).GangPolicy("Hard", time.Hour)
	}
	return pod.InGroup(j.way.apiVersion, j.name)
}

// podGroup returns nil for a job that has none.
func (j *job) podGroup() *unstructured.Unstructured {
	var more string
	switch {
	case j.way.apiVersion == "":
		return nil
	case j.driver:
		more = fmt.Sprintf("minResources: {cpu: %dm}", gangSize*j.milliCPU)
	case j.urgent && j.way.apiVersion != fixture.Coscheduling:
		more = "priorityClassName: " + urgentClass
	}
	return fixture.PodGroup(j.way.apiVersion, j.name, j.minimum(), more)
}

// minimum returns how many of a job's pods must start together.
func (k kind) minimum() int {
	if k.driver {
		return 1
	}
	return k.size()
}
