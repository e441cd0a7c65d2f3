package shim

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/apache/yunikorn-core/pkg/webservice/dao"

	"github.com/bridle-scheduler/bridle/internal/config"
)

const (
	validatePath = "/ws/v1/validate-conf"
	// uploadTimeout keeps a slow caller from holding up the next.
	uploadTimeout = 30 * time.Second
)

// withValidation answers validatePath in core's place. Core's own route would
// accept files that Bridle refuses, and parse any amount of YAML to do so.
func withValidation(next http.Handler) http.Handler {
	// The limits bound the memory for one file, so files take turns.
	turn := make(chan struct{}, 1)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != validatePath || request.Method != http.MethodPost {
			next.ServeHTTP(w, request)
			return
		}
		select {
		case turn <- struct{}{}:
		case <-request.Context().Done():
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // It fails only if the caller has gone.
		verdict := func() dao.ValidateConfResponse {
			defer func() { <-turn }()
			return validateUpload(request.Body)
		}()
		// A caller that is still sending would see a broken connection, and not the reason.
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		w.Header().Set("Access-Control-Allow-Origin", "*") // As on core's routes.
		_ = json.NewEncoder(w).Encode(verdict)
	})
}

func validateUpload(body io.Reader) dao.ValidateConfResponse {
	file := bufio.NewReader(body)
	if _, err := file.Peek(1); errors.Is(err, io.EOF) {
		// Apache's admission controller sends nothing for a ConfigMap with no queue file.
		return dao.ValidateConfResponse{Allowed: true}
	}
	if _, err := config.ValidateFile("the file", file); err != nil {
		return dao.ValidateConfResponse{Reason: err.Error()}
	}
	return dao.ValidateConfResponse{Allowed: true}
}
