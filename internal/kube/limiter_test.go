package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestTheFenceStopsAWriteThatWasWaitingItsTurn(t *testing.T) {
	arrived, answer := make(chan string, maxInFlight+2), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- r.Method
		<-answer
	}))
	defer server.Close()
	limiter, errFenced := NewLimiter(0, 0, nil), errors.New("fenced")
	var fenced atomic.Bool
	limiter.Fence(func() error {
		if fenced.Load() {
			return errFenced
		}
		return nil
	})
	client := &http.Client{Transport: limited{limiter, server.Client().Transport}}
	closed := func(response *http.Response, err error) error {
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	outcomes := make(chan error)
	for range maxInFlight + 1 {
		go func() { outcomes <- closed(client.Post(server.URL, "", nil)) }()
	}
	for range maxInFlight {
		<-arrived
	}

	fenced.Store(true)
	close(answer)
	refused := 0
	for range maxInFlight + 1 {
		if errors.Is(<-outcomes, errFenced) {
			refused++
		}
	}
	if refused != 1 || len(arrived) > 0 || len(limiter.slots) > 0 {
		t.Errorf("%d writes were refused, %d more arrived, and %d slots are taken", refused, len(arrived), len(limiter.slots))
	}
	if err := closed(client.Get(server.URL)); err != nil {
		t.Errorf("a read failed: %v", err)
	}
}

func TestRelistFailsOnlyTheWatchesOfItsResource(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	limiter := NewLimiter(0, 0, nil)
	client := &http.Client{Transport: limited{limiter, server.Client().Transport}}
	response, err := client.Get(server.URL + "/api/v1/pods?watch=true")
	if err != nil {
		t.Fatal(err)
	}
	if limiter.Relist("nodes") || !limiter.Relist("pods") {
		t.Error("Relist should find the pods' watch alone")
	}
	if _, err := io.ReadAll(response.Body); !errors.Is(err, errRelist) {
		t.Errorf("the watch ended with %v", err)
	}
	if _ = response.Body.Close(); limiter.Relist("pods") {
		t.Error("a closed watch is still known")
	}
}
