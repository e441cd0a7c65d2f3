package config

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

// manifest returns a ConfigMap of four lines, and then the given ones.
func manifest(name string, lines ...string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" + strings.Join(lines, "\n") + "\n"
}

// queuesManifest returns a manifest in which the queue file starts on line 7.
func queuesManifest(queues string) string {
	return manifest(OverridesName, "data:", "  queues.yaml: |", "    "+strings.ReplaceAll(queues, "\n", "\n    "))
}

func filesToValidate() map[string][2]string {
	const unknownField = `unknown field "parnet"; the nearest known field is parent`
	misspelt := withQueue("parnet: true")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(queuesManifest(misspelt))
	packed := base64.StdEncoding.EncodeToString(gzipped(misspelt))
	return map[string][2]string{
		"good queue file": {withQueue(), ""},
		"good manifest":   {queuesManifest(withQueue()), ""},
		"empty":           {"# Later\n", "f: is empty; expected a queue file or a ConfigMap manifest"},

		"line of a queue file":   {misspelt, "f: line 7: " + unknownField},
		"line of a manifest":     {queuesManifest(misspelt), "f: queues.yaml: line 13: " + unknownField},
		"line with BOM and CRLF": {"\ufeff" + strings.ReplaceAll(queuesManifest(misspelt), "\n", "\r\n"), "f: queues.yaml: line 13: " + unknownField},
		"line in UTF-16":         {utf16, "f: queues.yaml: line 13: " + unknownField},
		"line of a packed value": {manifest(OverridesName, "binaryData:", "  queues.yaml.gz: "+packed), "f: queues.yaml: line 6: line 7 of the value: " + unknownField},
		"JSON list": {
			`{"kind": "List", "items": [{"kind": "ConfigMap", "metadata": {"name": "yunikorn-configs"},` + "\n" + `"data": {"queues.yaml": "\n\npartitions: 1"}}]}`,
			`f: queues.yaml: line 2: line 3 of the value: expected a list, with "- " before each item`,
		},
		"both maps among other objects": {
			manifest(OverridesName, "data:", "  kubernetes.qps: fast", "  kubernetes.burst: '1'") + "---\nkind: Service\n---\n" +
				manifest("other", "data: 1") + "---\n" + manifest(DefaultsName, "data:", "  kubernetes.burst: hidden"),
			`f: kubernetes.qps: line 6: "fast": must be a whole number`,
		},
		"another name": {
			manifest("yunikorn-config"),
			`warning: f: line 4: the ConfigMap is named "yunikorn-config", but only yunikorn-configs and yunikorn-defaults are read`,
		},
		"kind in lower case":           {strings.Replace(manifest(OverridesName), "ConfigMap", "configmap", 1), `f: line 2: kind "configmap" must be spelled ConfigMap`},
		"no kind":                      {strings.Replace(manifest(OverridesName), "kind: ConfigMap\n", "", 1), `f: line 1: the kind of yunikorn-configs must be ConfigMap, not ""`},
		"another kind":                 {strings.Replace(manifest(OverridesName), "ConfigMap", "ConfigMaps", 1), `f: line 2: the kind of yunikorn-configs must be ConfigMap, not "ConfigMaps"`},
		"fenced manifest":              {"```yaml\n" + queuesManifest(withQueue()) + "```\n", "f: line 1: " + fence},
		"fence in a manifest":          {queuesManifest("```\n" + withQueue() + "```"), "f: queues.yaml: line 7: " + fence},
		"no-break space in a manifest": {strings.Replace(queuesManifest(withQueue()), "  name:", "\u00a0 name:", 1), "f: line 4: " + noBreakSpace},
		"no ConfigMap":                 {"kind: Pod", "f: has no ConfigMap named yunikorn-configs or yunikorn-defaults"},
		"the same map twice":           {manifest(DefaultsName) + "---\n" + manifest(DefaultsName), "f: line 10: ConfigMap yunikorn-defaults is in the file twice"},
		"misspelt data":                {manifest(OverridesName, "Data: {}"), `f: line 5: unknown field "Data" of a ConfigMap; the nearest known field is data`},
		"unquoted Boolean":             {manifest(OverridesName, "data:", "  service.preferences: true"), "f: service.preferences: line 6: must be text; put true in quotes"},
		"missing bar":                  {manifest(OverridesName, "data:", "  queues.yaml:", "    partitions: []"), `f: queues.yaml: line 6: must be text; for several lines, put "|" after the key`},
		"not base64":                   {manifest(OverridesName, "binaryData:", "  queues.yaml.gz: a!"), "f: queues.yaml.gz: line 6: illegal base64 data at input byte 1"},
	}
}

func TestValidateFile(t *testing.T) {
	for name, tc := range filesToValidate() {
		expect(t, name, findings(ValidateFile("f", strings.NewReader(tc[0]))), tc[1])
	}
}

func TestNormalizeFile(t *testing.T) {
	const understood = `partitions:
  - name: default
    preemption:
      enabled: false
    queues:
      - name: root
        parent: true
        queues:
          - name: a
            submitacl: oidc|77c2,"Jo Smith"
            resources:
              max:
                pods: "0"
                vcore: "0"
`
	queues := withQueue(`submitacl: '"oidc|77c2","Jo Smith" '`, "resources: {max: {CPU: 0}}") + `  preemption: {enabled: "FALSE"}`
	both := queuesManifest(queues) + "  service.holdTimeout: 90s\n  log.level: debug\n  service.operatorPlugins: x\n---\n" +
		manifest(DefaultsName, "data:", "  service.preferences: 'F'")
	for written, want := range (pairs{
		queues: understood,
		both: manifest(OverridesName, "data:", "  log.level: DEBUG", "  queues.yaml: |",
			"    "+strings.ReplaceAll(strings.TrimSpace(understood), "\n", "\n    "), "  service.holdTimeout: 1m30s", `  service.preferences: "false"`),
	}) {
		got, _, err := NormalizeFile("f", strings.NewReader(written))
		expect(t, "refusal", findings(nil, err), "")
		expect(t, written, got, want)
		again, _, _ := NormalizeFile("f", strings.NewReader(got))
		expect(t, "the output, read again", again, want)
	}
}

// endless is a file that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestValidateUnreadableFile(t *testing.T) {
	expect(t, "endless", findings(ValidateFile("f", endless{})), "f: is past the limit of 16 MiB for a configuration")
	expect(t, "failing", findings(ValidateFile("f", iotest.ErrReader(errors.New("is a directory")))), "f: cannot be read: is a directory")
}

func TestExampleQueueFiles(t *testing.T) {
	names, _ := filepath.Glob("../../examples/queues/*.yaml")
	if len(names) == 0 {
		t.Fatal("no examples found")
	}
	for _, name := range names {
		expect(t, name, findings(ValidateFile(name, strings.NewReader(readFile(t, name)))), "")
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
