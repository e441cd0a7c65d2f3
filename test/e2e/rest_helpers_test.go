package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bridle-scheduler/bridle/internal/sandbox"
	"github.com/bridle-scheduler/bridle/test/e2e/harness"
)

// otherPod dials from an address that the scheduler does not take for its own
// pod's. It is the one from which Istio's sidecar passes requests on.
func otherPod() *net.Dialer {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.6:0")
	if err != nil {
		Skip("the spec needs more loopback addresses than 127.0.0.1")
	}
	Expect(listener.Close()).To(Succeed())
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}}
}

// restCaller calls a scheduler's REST port from another pod.
type restCaller struct {
	token  string
	header http.Header
}

// call returns the status and the body, as in "200 {...}".
func (c restCaller) call(method, url string, body io.Reader) string {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(cluster.Context(), method, url, body)
	Expect(err).NotTo(HaveOccurred())
	if c.header != nil {
		request.Header = c.header.Clone()
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	client := http.Client{Transport: &http.Transport{DialContext: otherPod().DialContext, DisableKeepAlives: true}, Timeout: harness.Patience}
	reply, err := client.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	Expect(err).NotTo(HaveOccurred())
	return fmt.Sprint(reply.StatusCode, " ", string(text))
}

func (c restCaller) get(url string) string {
	GinkgoHelper()
	return c.call(http.MethodGet, url, nil)
}

func answer(status int, text string) OmegaMatcher {
	return And(HavePrefix("%d ", status), ContainSubstring(text))
}

func tokenOf(account sandbox.Account, audiences ...string) string {
	GinkgoHelper()
	token, err := cluster.Sandbox.TokenFor(cluster.Context(), account, audiences...)
	Expect(err).NotTo(HaveOccurred())
	return token
}
