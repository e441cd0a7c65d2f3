package review

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bridle-scheduler/bridle/internal/workload"
)

func TestHTTPStatus(t *testing.T) {
	good := request{object: []byte("{}")}.body(t)
	padded := func(size int) []byte { return slices.Concat(good, bytes.Repeat([]byte(" "), size-len(good))) }
	for name, c := range map[string]struct {
		body        []byte
		contentType string
		chunked     bool
		clusterErr  error
		want        int
	}{
		"empty":                   {want: http.StatusBadRequest},
		"YAML":                    {body: good, contentType: "application/yaml", want: http.StatusUnsupportedMediaType},
		"JSON with a charset":     {body: good, contentType: "Application/JSON; charset=utf-8", want: http.StatusOK},
		"at the limit":            {body: padded(maxBody), want: http.StatusOK},
		"past the limit":          {body: padded(maxBody + 1), want: http.StatusRequestEntityTooLarge},
		"past it, with no length": {body: padded(maxBody + 1), chunked: true, want: http.StatusRequestEntityTooLarge},
		"the API server is down":  {body: good, clusterErr: errors.New("down"), want: http.StatusInternalServerError},
	} {
		w, r := newWorld(nil), post(MutatePath, c.body)
		w.err = c.clusterErr
		if c.contentType != "" {
			r.Header.Set("Content-Type", c.contentType)
		}
		if c.chunked {
			r.ContentLength = -1
		}
		if reply := w.send(r); reply.Code != c.want {
			t.Errorf("%s: the reply is %d %s, want %d", name, reply.Code, reply.Body, c.want)
		}
	}
}

func TestUndecodableIsDenied(t *testing.T) {
	for _, c := range []struct {
		path   string
		body   []byte
		denial string
	}{
		{MutatePath, []byte("{"), "cannot decode the review"},
		{ValidatePath, []byte("{}"), "holds no request"},
		{MutatePath, request{}.body(t), "cannot decode the object"},
		{MutatePath, request{object: []byte(`{"spec":1}`)}.body(t), "cannot decode the object"},
		{MutatePath, request{kind: "batch/Job", object: []byte(`{"spec":[]}`)}.body(t), "cannot decode the object"},
		{MutatePath, request{object: []byte("{}"), old: []byte("1")}.body(t), "cannot decode the old object"},
		{ValidatePath, request{kind: "/ConfigMap", namespace: ownNamespace, object: []byte(`{"data":1}`)}.body(t), "cannot decode the object"},
	} {
		expectText(t, responseOf(t, newWorld(nil).send(post(c.path, c.body))), c.denial, "")
	}
}

// FuzzHandler checks that any body gets a verdict, that its patch applies, and
// that a second pass changes nothing.
func FuzzHandler(f *testing.F) {
	gang := pod("yk/queue: a", `ADA, yk/task-groups: '[{"name":"g","minMember":1}]'`, "priorityClassName: precious")
	for _, r := range []request{
		{object: []byte(`{"metadata":null}`)},
		{object: object(f, gang)},
		{object: object(f, gang), old: []byte("{}")},
		{kind: "batch/CronJob", object: object(f, "{spec: {jobTemplate: "+around("{}")+"}}")},
		{kind: "/ConfigMap", namespace: ownNamespace, object: object(f, "{metadata: {name: yunikorn-configs}, data: {queues.yaml: 'partitions: []'}}")},
	} {
		f.Add(r.body(f))
	}
	w := newWorld(nil)
	f.Fuzz(func(t *testing.T, body []byte) {
		if len(body) == 0 {
			t.Skip()
		}
		responseOf(t, w.send(post(ValidatePath, body)))
		response := responseOf(t, w.send(post(MutatePath, body)))
		if response.Patch == nil {
			return
		}
		sent := must(decodeRequest(body))(t)
		sent.Object.Raw = patched(t, sent.Object.Raw, response)
		if again := must(w.reviewer().mutate(t.Context(), sent))(t); again.outcome() != Admitted {
			t.Errorf("a second pass gives %+v", again)
		}
	})
}

// FuzzTextStaysData checks that what users write reaches the pod as it was written, and nowhere else.
func FuzzTextStaysData(f *testing.F) {
	f.Add(`a","groups":["system:masters"],"x":"`, `"},{"op":"remove","path":"/spec`)
	f.Add("\\\x00\n<\u2028", "~1/../%s\r\n")
	w := newWorld(nil)
	f.Fuzz(func(t *testing.T, user, text string) {
		if user == "" || text == "" || !utf8.ValidString(user) || !utf8.ValidString(text) {
			t.Skip()
		}
		given := v1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{workload.KeyApplicationID: text, "x" + text: text},
			Annotations: map[string]string{workload.AnnotationTaskGroups: text},
		}}
		raw := must(json.Marshal(given))(t)
		response := w.review(t, MutatePath, request{user: user, object: raw})
		var got v1.Pod
		if err := json.Unmarshal(patched(t, raw, response), &got); err != nil {
			t.Fatal(err)
		}

		given.Labels[workload.LabelApplicationID] = text
		if !maps.Equal(got.Labels, given.Labels) || len(got.Annotations) != 3 || got.Annotations[workload.AnnotationTaskGroups] != text {
			t.Errorf("the pod has labels %q and annotations %q", got.Labels, got.Annotations)
		}
		if info := must(workload.ParseUserInfo(stampOf(&got)))(t); info.User != user || !slices.Equal(info.Groups, []string{"staff"}) {
			t.Errorf("the stamp reads as %#v", info)
		}
		if strings.ContainsFunc(strings.Join(response.Warnings, ""), unicode.IsControl) {
			t.Errorf("the API server would drop one of the warnings %q", response.Warnings)
		}
	})
}
