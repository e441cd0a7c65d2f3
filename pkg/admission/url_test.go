package admission

import (
	"slices"
	"testing"
)

func TestWebhookURL(t *testing.T) {
	for text, want := range map[string]baseURL{
		"https://127.0.0.1:9089":  {"https://127.0.0.1:9089", "127.0.0.1"},
		"https://[::1]:9089/":     {"https://[::1]:9089", "::1"},
		"HTTPS://webhook.example": {"https://webhook.example", "webhook.example"},

		"":                               {},
		"127.0.0.1:9089":                 {},
		"http://webhook.example":         {},
		"https://:9089":                  {},
		"https://webhook.example/mutate": {},
		"https://webhook.example?a=b":    {},
		"https://user@webhook.example":   {},
	} {
		var got baseURL
		if err := got.Set(text); got != want || (err == nil) != (want != baseURL{}) {
			t.Errorf("Set(%q) gives %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func TestServiceEndpoint(t *testing.T) {
	r := registration{endpoint: endpoint{namespace: "batch", service: "hooks"}}
	if got, want := r.hosts(), []string{"hooks.batch.svc", "hooks.batch"}; !slices.Equal(got, want) {
		t.Errorf("hosts are %q, want %q", got, want)
	}
	client := r.mutating()[0].ClientConfig
	if s := client.Service; client.URL != nil || s.Namespace != "batch" || s.Name != "hooks" || *s.Path != "/mutate" {
		t.Errorf("the webhook is called at %v", &client)
	}
}
