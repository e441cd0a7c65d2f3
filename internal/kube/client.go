// Package kube owns the connection to the API server: the limit on requests in
// flight, which covers the plugins' too, and Bridle's own writes. A write is
// queued, so that no caller waits for it. The package decides nothing.
package kube

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Connect finds the cluster: from inside it, else by KUBECONFIG, else by ~/.kube/config.
func Connect(program string) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if err != nil {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			err = errors.New("no in-cluster credentials, and no kubeconfig in " + fmt.Sprint(rules.Precedence))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	return Tune(config, program), nil
}

// Tune makes a connection as cheap as it can be.
func Tune(config *rest.Config, program string) *rest.Config {
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// Compressing costs both ends more than it saves inside a cluster.
	config.DisableCompression = true
	return rest.AddUserAgent(config, program)
}
