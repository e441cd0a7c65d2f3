package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// The paths of the webhooks.
const (
	MutatePath   = "/mutate"
	ValidatePath = "/validate-conf"
)

// maxBody is more than the review of any object that etcd stores by default:
// two versions of 1.5 MiB, each byte escaped to six. With less, padding a pod
// would make the call fail, and failing open would admit the pod unchecked.
const maxBody = 20 << 20

// Register adds the webhooks to mux.
func (r *Reviewer) Register(mux *http.ServeMux) {
	for path, decide := range map[string]judge{MutatePath: r.mutate, ValidatePath: r.validate} {
		mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
			r.Count(path, r.serve(w, req, decide))
		})
	}
}

func (r *Reviewer) serve(w http.ResponseWriter, req *http.Request, decide judge) Outcome {
	body, status, err := readBody(w, req)
	if err != nil {
		http.Error(w, err.Error(), status)
		return Failed
	}
	request, err := decodeRequest(body)
	if err != nil {
		r.respond(w, new(admissionv1.AdmissionRequest), undecodable("review", err))
		return Denied
	}
	v, err := decide(req.Context(), request)
	if err != nil {
		r.Log.Error("Cannot review a request", about(request), zap.Error(err))
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return Failed
	}
	r.respond(w, request, v)
	return v.outcome()
}

func readBody(w http.ResponseWriter, req *http.Request) (body []byte, status int, err error) {
	if req.ContentLength <= maxBody {
		body, err = io.ReadAll(http.MaxBytesReader(w, req.Body, maxBody))
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	mediaType, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	switch {
	case tooLarge || req.ContentLength > maxBody:
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is past the limit of %d MiB", maxBody>>20)
	case err != nil:
		return nil, http.StatusBadRequest, fmt.Errorf("cannot read the body: %w", err)
	case len(body) == 0:
		return nil, http.StatusBadRequest, errors.New("the body is empty")
	case mediaType != runtime.ContentTypeJSON:
		return nil, http.StatusUnsupportedMediaType, errors.New("the content type must be " + runtime.ContentTypeJSON)
	}
	return body, http.StatusOK, nil
}

func decodeRequest(body []byte) (*admissionv1.AdmissionRequest, error) {
	var review admissionv1.AdmissionReview
	if err := kubejson.Unmarshal(body, &review); err != nil {
		return nil, err
	}
	if review.Request == nil {
		return nil, errors.New("it holds no request")
	}
	return review.Request, nil
}

func (r *Reviewer) respond(w http.ResponseWriter, request *admissionv1.AdmissionRequest, v verdict) {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: v.denial == nil, Warnings: fitWarnings(v.warnings)}
	switch v.outcome() {
	case Denied:
		r.Log.Info("Denied a request", about(request), zap.Error(v.denial))
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Message: v.denial.Error()}
	case Patched:
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, _ = json.Marshal(v.patch) // Its values were decoded from JSON.
	}

	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: response,
	})
	if err != nil {
		r.Log.Warn("Cannot send a verdict", about(request), zap.Error(err))
	}
}

func about(request *admissionv1.AdmissionRequest) zap.Field {
	return zap.Dict("request",
		zap.String("operation", string(request.Operation)), zap.String("kind", request.Kind.Kind),
		zap.String("namespace", request.Namespace), zap.String("name", request.Name),
		zap.String("user", request.UserInfo.Username))
}
