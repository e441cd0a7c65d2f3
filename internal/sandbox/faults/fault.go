package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Message is the text of every error that the proxy makes up.
const Message = "refused by an injected fault"

// A Fault stands between a request and next, which leads on to the API server.
type Fault func(rule *Rule, req *http.Request, next sender) (*http.Response, error)

type sender func(*http.Request) (*http.Response, error)

// Refuse answers with an error, and the request has no effect.
func Refuse(code int) Fault {
	return func(_ *Rule, req *http.Request, _ sender) (*http.Response, error) {
		return refusal(req, code), nil
	}
}

// Answer serves the request in the API server's place.
func Answer(handler http.Handler) Fault {
	return func(_ *Rule, req *http.Request, _ sender) (*http.Response, error) {
		return serve(handler, req), nil
	}
}

// Delay passes the request on after d, or when the rule is released.
func Delay(d time.Duration) Fault {
	return func(rule *Rule, req *http.Request, next sender) (*http.Response, error) {
		if err := rule.wait(req.Context(), time.After(d)); err != nil {
			return nil, err
		}
		return next(req)
	}
}

// Hold passes the request on when the rule is released. If the client gives up
// first, the request has no effect.
func Hold() Fault {
	return func(rule *Rule, req *http.Request, next sender) (*http.Response, error) {
		if err := rule.wait(req.Context(), nil); err != nil {
			return nil, err
		}
		return next(req)
	}
}

// HoldReply lets the request take effect, and answers when the rule is released.
func HoldReply() Fault {
	return func(rule *Rule, req *http.Request, next sender) (*http.Response, error) {
		reply, err := next(req)
		if err != nil {
			return nil, err
		}
		if err := rule.wait(req.Context(), nil); err != nil {
			_ = reply.Body.Close()
			return nil, err
		}
		return reply, nil
	}
}

// LoseReply lets the request take effect, and answers with an error.
func LoseReply(code int) Fault {
	return func(_ *Rule, req *http.Request, next sender) (*http.Response, error) {
		reply, err := next(req)
		if err != nil {
			return nil, err
		}
		_ = reply.Body.Close()
		return refusal(req, code), nil
	}
}

// Detach answers with an error at once, and the request goes on without its
// client. Followed by Hold or Delay, it makes a request that lands late.
func Detach(code int) Fault {
	return func(rule *Rule, req *http.Request, next sender) (*http.Response, error) {
		rule.proxy.detach(req, next)
		return refusal(req, code), nil
	}
}

func (r *Rule) wait(ctx context.Context, timeout <-chan time.Time) error {
	select {
	case <-r.released:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// refusal has no Retry-After, so client-go hands the error to its caller.
func refusal(req *http.Request, code int) *http.Response {
	status := apierrors.NewGenericServerResponse(code, req.Method, schema.GroupResource{}, "", "", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	status.Message, status.Details = Message, nil
	if code == http.StatusGone {
		status.Reason = metav1.StatusReasonExpired
	}
	return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}), req)
}

func serve(handler http.Handler, req *http.Request) *http.Response {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder.Result()
}
