package question

import (
	"strings"
	"testing"
)

func TestSubmissionsPastALimitAreRefused(t *testing.T) {
	with := func(replicas, pod string) string {
		return `{"templates":[{"source":"job/x","replicas":` + replicas + `,"pod":` + pod + `}]}`
	}
	for text, want := range map[string]string{
		with("2000", `{"metadata":{"labels":{"commit":"12e45678"}}}`): "",
		with("2001", "{}"):                "one question may have 2000 pods",
		with("9223372036854775807", "{}"): "one question may have 2000 pods",
		with("-1", "{}"):                  "job/x has no pods",
		with("1", `{"spec":{"overhead":{"labels":"1e-999999999"}}}`):   "is out of range",
		with("1", `{"spec":{"overhead":{"cpu":"1\u0065-999999999"}}}`): "is out of range",
		`{"templates":`: "cannot be read",
	} {
		_, err := readSubmission(text)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
