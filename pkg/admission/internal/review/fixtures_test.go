package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bridle-scheduler/bridle/internal/api"
	"github.com/bridle-scheduler/bridle/internal/config"
)

const (
	ownNamespace  = "yunikorn"
	schedulerUser = "system:serviceaccount:yunikorn:yunikorn-admin"
	controller    = "system:serviceaccount:kube-system:replicaset-controller"
)

type settings = map[string]string

// world is a Cluster. Its namespaces "on", "off", "ids" and "no-ids" are
// annotated as their names say, and the PriorityClass "precious" opts out of preemption.
type world struct {
	config     *config.Config
	configMaps configMaps
	err        error
	queues     []api.QueueStatus
	queuesErr  error
}

func newWorld(given settings) *world {
	data := settings{}
	for key, value := range given {
		if !strings.HasPrefix(key, "service.") {
			key = "admissionController." + key
		}
		data[key] = value
	}
	cfg, _ := config.LoadForAdmission(nil, nil, &v1.ConfigMap{Data: data})
	return &world{config: cfg}
}

func (w *world) Config() *config.Config { return w.config }

func (w *world) Namespace(_ context.Context, name string) (*v1.Namespace, error) {
	annotations, ok := map[string]map[string]string{
		"on": {annotationProcess: "true"}, "off": {annotationProcess: "no"},
		"ids": {annotationLabel: "true"}, "no-ids": {annotationLabel: "false"},
	}[name]
	if !ok {
		return nil, w.err
	}
	return &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}, nil
}

func (*world) PriorityClass(_ context.Context, name string) (*schedulingv1.PriorityClass, error) {
	if name != "precious" {
		return nil, nil
	}
	return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{
		Annotations: map[string]string{"yunikorn.apache.org/allow-preemption": "false"},
	}}, nil
}

// Node gives each node the label "pool", with its own name as the value.
func (*world) Node(_ context.Context, name string) (*v1.Node, error) {
	if name == "" {
		return nil, nil
	}
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": name}}}, nil
}

func (w *world) ConfigMap(_ context.Context, name string) (*v1.ConfigMap, error) {
	return w.configMaps[name], w.err
}

func (w *world) Queues(context.Context) ([]api.QueueStatus, error) { return w.queues, w.queuesErr }

func (w *world) reviewer() *Reviewer {
	return &Reviewer{Cluster: w, Namespace: ownNamespace, SchedulerUser: schedulerUser, Log: zap.NewNop(), Count: func(string, Outcome) {}}
}

func (w *world) send(request *http.Request) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	w.reviewer().Register(mux)
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, request)
	return reply
}

func post(path string, body []byte) *http.Request {
	request := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	return request
}

// request is by default a pod's creation in namespace "team", by "ada" of group "staff".
type request struct {
	kind, namespace, user string
	// object and old are JSON. An old object makes the request an update or, if it is alone, a deletion.
	object, old []byte
}

func (r request) body(t testing.TB) []byte {
	t.Helper()
	group, kind, _ := strings.Cut(cmp.Or(r.kind, "/Pod"), "/")
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID:       "uid",
		Kind:      metav1.GroupVersionKind{Group: group, Version: "v1", Kind: kind},
		Namespace: cmp.Or(r.namespace, "team"),
		Operation: admissionv1.Create,
		UserInfo:  authenticationv1.UserInfo{Username: cmp.Or(r.user, "ada"), Groups: []string{"staff"}},
		Object:    runtime.RawExtension{Raw: r.object},
		OldObject: runtime.RawExtension{Raw: r.old},
	}}
	if r.old != nil && r.object == nil {
		review.Request.Operation = admissionv1.Delete
	} else if r.old != nil {
		review.Request.Operation = admissionv1.Update
	}
	return must(json.Marshal(review))(t)
}

func (w *world) review(t testing.TB, path string, r request) *admissionv1.AdmissionResponse {
	t.Helper()
	response := responseOf(t, w.send(post(path, r.body(t))))
	if response.UID != "uid" {
		t.Fatalf("the response has UID %q", response.UID)
	}
	return response
}

func responseOf(t testing.TB, reply *httptest.ResponseRecorder) *admissionv1.AdmissionResponse {
	t.Helper()
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(reply.Body.Bytes(), &review); err != nil || review.Response == nil || review.APIVersion != "admission.k8s.io/v1" {
		t.Fatalf("the reply is %d %s", reply.Code, reply.Body)
	}
	return review.Response
}

// patched applies a response with the API server's own library.
func patched(t testing.TB, object []byte, response *admissionv1.AdmissionResponse) []byte {
	t.Helper()
	if response.Patch == nil {
		return object
	}
	return must(must(jsonpatch.DecodePatch(response.Patch))(t).Apply(object))(t)
}

// object turns YAML into JSON. It spells out "yk/", and the stamps ADA and BOB.
func object(t testing.TB, text string) []byte {
	t.Helper()
	if text == "" {
		return nil
	}
	text = strings.NewReplacer("yk/", "yunikorn.apache.org/",
		"ADA", `yunikorn.apache.org/user.info: '{"user":"ada","groups":["staff"]}'`,
		"BOB", `yunikorn.apache.org/user.info: '{"user":"bob"}'`).Replace(text)
	return must(yaml.YAMLToJSON([]byte(text)))(t)
}

// expectText checks the denial and the warnings. An empty text stands for none.
func expectText(t *testing.T, response *admissionv1.AdmissionResponse, denial, warning string) {
	t.Helper()
	if response.Allowed != (denial == "") || !response.Allowed && !strings.Contains(response.Result.Message, denial) {
		t.Errorf("the result is %v, want a denial with %q", response.Result, denial)
	}
	if got := strings.Join(response.Warnings, "\n"); (got == "") != (warning == "") || !strings.Contains(got, warning) {
		t.Errorf("the warnings are %q, want one with %q", got, warning)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
