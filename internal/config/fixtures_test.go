package config

import (
	"bytes"
	"compress/gzip"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type pairs = map[string]string

const tolerated = " (tolerated, because it is stored already)"

func configMap(data pairs) *v1.ConfigMap {
	return &v1.ConfigMap{Data: data}
}

func mustLoad(t *testing.T, data pairs) *Config {
	t.Helper()
	c, _, err := Load(nil, configMap(data))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// withQueue returns a queue file whose line 6 names the queue root.a. The given lines follow as its fields.
func withQueue(lines ...string) string {
	text := "partitions:\n- name: default\n  queues:\n  - name: root\n    queues:\n    - name: a\n"
	for _, line := range lines {
		text += "      " + line + "\n"
	}
	return text
}

// withRule returns a queue file that has a placement rule on line 8.
func withRule(rule string) string {
	return withQueue() + "  placementrules:\n  - " + rule + "\n"
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A Buffer takes everything.
	_ = w.Close()
	return packed.Bytes()
}

// findings gives a line for each warning, then one for each reason of a refusal.
func findings(warnings []Warning, err error) string {
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, "warning: "+warning.String())
	}
	if refusal, ok := errors.AsType[Refusal](err); ok {
		lines = append(lines, refusal.Error())
	} else if err != nil {
		lines = append(lines, "not a Refusal: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got,
		cmpopts.IgnoreUnexported(Config{}),
		cmp.Transformer("pattern", (*regexp.Regexp).String),
		cmp.Transformer("selector", labels.Selector.String),
	); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
