package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

const manual = "../../docs/configuration.md"

// TestManualListsEveryKey reads rows of the form "| `key` | `default` | reloads | ...".
func TestManualListsEveryKey(t *testing.T) {
	want := map[string][2]string{}
	for _, k := range new(Config).keys() {
		row := [2]string{"`" + k.fallback + "`", "yes"}
		if k.fallback == "" {
			row[0] = "empty"
		}
		switch _, twice := want[k.name]; {
		case k.traits&noEffect != 0:
			row = [2]string{}
		case twice:
			row[1] = "webhook only"
		case k.traits&restartOnly != 0:
			row[1] = "no"
		}
		want[k.name] = row
	}

	got := map[string][2]string{}
	rows := regexp.MustCompile("(?m)^\\| `([a-zA-Z]+\\.[a-zA-Z.]+)` \\|(?: (.+?) \\| (yes|no|webhook only) \\|)?")
	for _, row := range rows.FindAllStringSubmatch(readFile(t, manual), -1) {
		if _, isLevel := loggerOf(row[1]); !isLevel {
			got[row[1]] = [2]string{strings.ReplaceAll(row[2], `\|`, "|"), row[3]}
		}
	}
	expect(t, "defaults and whether they reload", got, want)
}

func TestManualStatesTheLimits(t *testing.T) {
	text := strings.ReplaceAll(readFile(t, manual), ",", "")
	for what, limit := range (pairs{
		"Both ConfigMaps unpacked or a file to validate": fmt.Sprint(maxBytes>>20, " MiB"),
		"YAML entries with aliases expanded":             fmt.Sprint(maxEntries),
		"Keys in one YAML mapping":                       fmt.Sprint(maxMappingKeys),
		"Levels of YAML nesting":                         fmt.Sprint(maxDepth),
		"Events in one of core's buffers":                fmt.Sprint(maxCoreEvents),
		"Members of a gang":                              fmt.Sprint(workload.MaxGangMembers),
		"Task groups of a gang":                          fmt.Sprint(workload.MaxTaskGroups),
		"Length of the task groups annotation":           fmt.Sprint(workload.MaxTaskGroupsBytes>>10, " KiB"),
		"That length times the gang's members":           fmt.Sprint(workload.MaxGangBytes>>20, " MiB"),
	}) {
		if row := "| " + what + " | " + limit + " |"; !strings.Contains(text, row) {
			t.Errorf("the manual has no row %q", row)
		}
	}
}

func TestManualStatesTheLargestAmounts(t *testing.T) {
	want := fmt.Sprintf("a pod counts for at most `%dTi` of any resource, and a node for at most `%dTi`", workload.MaxPodAmount>>40, workload.MaxNodeAmount>>40)
	if !strings.Contains(readFile(t, manual), want) {
		t.Errorf("the manual does not say %q", want)
	}
}

func TestManualsExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(apiVersion: v1\nkind: ConfigMap.*?)```").FindAllStringSubmatch(readFile(t, manual), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no ConfigMap")
	}
	for _, example := range examples {
		expect(t, example[1], findings(ValidateFile(manual, strings.NewReader(example[1]))), "")
	}
}
