// Package credentials makes the keys and the token of one sandbox run, and
// names the files in which the control plane and its clients find them. It
// must not hold any secret that outlives a run.
package credentials

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Dir is the directory of one run. Only its owner may read it.
type Dir string

// ServingCert is the certificate for 127.0.0.1, followed by its CA.
func (d Dir) ServingCert() string { return d.Path("serving.crt") }

// ServingKey is the key of ServingCert.
func (d Dir) ServingKey() string { return d.Path("serving.key") }

// SigningKey signs the tokens of service accounts.
func (d Dir) SigningKey() string { return d.Path("service-accounts.key") }

// Tokens is the API server's static token file.
func (d Dir) Tokens() string { return d.Path("tokens.csv") }

// Kubeconfig is the administrator's. It appears once the control plane is ready.
func (d Dir) Kubeconfig() string { return d.Path("kubeconfig") }

// Path returns the path of a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Generate fills the directory, and returns the administrator's way to server.
func (d Dir) Generate(server string) (*rest.Config, error) {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, fmt.Errorf("making the serving certificate: %w", err)
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, fmt.Errorf("making the signing key: %w", err)
	}
	token := rand.Text()
	err = errors.Join(
		os.WriteFile(d.ServingCert(), servingCert, 0o600),
		os.WriteFile(d.ServingKey(), servingKey, 0o600),
		os.WriteFile(d.SigningKey(), signingKey, 0o600),
		os.WriteFile(d.Tokens(), []byte(token+",admin,admin,system:masters\n"), 0o600),
	)
	if err != nil {
		return nil, err
	}
	return &rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: servingCert}}, nil
}

// WriteKubeconfig saves the server and the token of config. The file appears
// whole or not at all, so that another process can wait for it.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "bridle-sandbox"
	file := clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   config.Host,
			TLSServerName:            config.ServerName,
			CertificateAuthority:     config.CAFile,
			CertificateAuthorityData: config.CAData,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	if err := clientcmd.WriteToFile(file, path+".tmp"); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
