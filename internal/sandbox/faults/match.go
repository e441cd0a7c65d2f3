package faults

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request describes one API request.
type Request struct {
	Time time.Time
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete.
	Verb  string
	Group string
	// Resource includes the subresource, as in "pods/binding".
	Resource  string
	Namespace string
	Name      string
	// Node is the target of a binding.
	Node string
	Path string
	// Status is the code that the client got, or 0 while it has none.
	Status int

	// resumes is set for a watch that goes on from an earlier list or watch.
	resumes bool
}

// Match selects requests. Its zero value selects all, and each method narrows it.
type Match struct {
	tests []func(Request) bool
	times int
}

// Requests selects by verb and resource. An empty one stands for any.
func Requests(verb, resource string) Match {
	return Match{}.Where(func(r Request) bool {
		return (verb == "" || r.Verb == verb) && (resource == "" || r.Resource == resource)
	})
}

// Binds selects the bindings of pods.
func Binds() Match { return Requests("create", "pods/binding") }

// Named narrows to the objects with a name.
func (m Match) Named(name string) Match {
	return m.Where(func(r Request) bool { return r.Name == name })
}

// ToNode narrows to the bindings to a node.
func (m Match) ToNode(node string) Match {
	return m.Where(func(r Request) bool { return r.Node == node })
}

// Where narrows by a function. Calls of it never overlap, so it may keep state.
func (m Match) Where(test func(Request) bool) Match {
	m.tests = append(m.tests[:len(m.tests):len(m.tests)], test)
	return m
}

// Times narrows to the first n requests.
func (m Match) Times(n int) Match {
	m.times = n
	return m
}

func (m Match) selects(r Request) bool {
	for _, test := range m.tests {
		if !test(r) {
			return false
		}
	}
	return true
}

// describe also replaces the body of req by one that can be sent again.
func describe(req *http.Request) (Request, error) {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	// With an error comes as much as could be read; the API server will object.
	info, _ := parser.NewRequestInfo(req)
	query := req.URL.Query()
	r := Request{
		Time:      time.Now(),
		Verb:      info.Verb,
		Group:     info.APIGroup,
		Resource:  strings.TrimSuffix(info.Resource+"/"+info.Subresource, "/"),
		Namespace: info.Namespace,
		Name:      info.Name,
		Path:      info.Path,
		resumes:   info.Verb == "watch" && query.Get("sendInitialEvents") != "true",
	}
	if req.Body == nil {
		return r, nil
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return r, err
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	if r.Verb != "create" || r.Resource == "events" {
		return r, nil
	}
	// A new object's name is only in the body.
	object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if named, ok := object.(metav1.Object); ok && r.Name == "" {
		r.Name = named.GetName()
	}
	if binding, ok := object.(*v1.Binding); ok {
		r.Node = binding.Target.Name
	}
	return r, nil
}
