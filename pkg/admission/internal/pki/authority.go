// Package pki makes the webhook's certificates, and keeps its two authorities
// in the form that Apache YuniKorn's controller reads and writes. It does no
// I/O and reads no clock.
//
// It is not for import from outside Bridle.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	organization = "yunikorn.apache.org"
	keyBits      = 4096
	// backdate allows for clocks that are behind ours.
	backdate = 5 * time.Minute
	// replaceWithin is how close to its end an authority is replaced.
	replaceWithin = 90 * 24 * time.Hour
)

// Authority is a self-signed certificate with its key.
type Authority struct {
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// Equal reports whether both are the same certificate. Either may be nil.
func (a *Authority) Equal(other *Authority) bool {
	return a != nil && other != nil && a.cert.Equal(other.cert)
}

// Pair is the two authorities. They end at different times, so that one
// vouches for the servers while the other is replaced.
type Pair [2]*Authority

// Renew reads the Pair in a Secret's data. It replaces each authority that is
// missing, unreadable or near its end, writes that one to data, and says why.
func Renew(data map[string][]byte, now time.Time) (pair Pair, reasons []string, err error) {
	for i := range pair {
		certKey, keyKey := secretKeys(i)
		if pair[i], err = parseAuthority(data[certKey], data[keyKey], now); err != nil {
			reasons = append(reasons, fmt.Sprintf("%s: %v", certKey, err))
		}
	}
	for i := range pair {
		if pair[i] != nil {
			continue
		}
		months := 12
		if i == 0 && pair[1] == nil {
			months = 6
		}
		certKey, keyKey := secretKeys(i)
		if pair[i], data[keyKey], err = newAuthority(now, now.AddDate(0, months, 0)); err != nil {
			return Pair{}, nil, fmt.Errorf("make %s: %w", certKey, err)
		}
		data[certKey] = pair[i].encode()
	}
	return pair, reasons, nil
}

// Bundle returns the certificates that the API server must trust.
func (p Pair) Bundle() []byte {
	return slices.Concat(p[0].encode(), p[1].encode())
}

// Signer returns the authority that ends last.
func (p Pair) Signer() *Authority {
	return slices.MaxFunc(p[:], byEnd)
}

// End returns the time at which the first authority ends.
func (p Pair) End() time.Time {
	return slices.MinFunc(p[:], byEnd).cert.NotAfter
}

// Has reports whether a is one of the two.
func (p Pair) Has(a *Authority) bool {
	return slices.ContainsFunc(p[:], a.Equal)
}

func byEnd(a, b *Authority) int {
	return a.cert.NotAfter.Compare(b.cert.NotAfter)
}

func secretKeys(index int) (cert, key string) {
	return fmt.Sprintf("cacert%d.pem", index+1), fmt.Sprintf("cakey%d.pem", index+1)
}

func parseAuthority(certPEM, keyPEM []byte, now time.Time) (*Authority, error) {
	if len(certPEM) == 0 {
		return nil, errors.New("is missing")
	}
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is unreadable: %w", err)
	case !parsed.Leaf.IsCA:
		return nil, errors.New("is not a certificate authority")
	case parsed.Leaf.NotAfter.Before(now.Add(replaceWithin)):
		return nil, fmt.Errorf("ends on %s", parsed.Leaf.NotAfter.Format(time.DateOnly))
	}
	return &Authority{cert: parsed.Leaf, key: parsed.PrivateKey}, nil
}

// newAuthority does not use client-go's NewSelfSignedCACert, whose certificates always last ten years.
func newAuthority(now, end time.Time) (_ *Authority, keyPEM []byte, _ error) {
	key, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{organization}},
		NotBefore:             now.Add(-backdate),
		NotAfter:              end,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	cert, err := (&Authority{cert: template, key: key}).sign(template, key.Public())
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return &Authority{cert: cert, key: key}, keyPEM, err
}

func (a *Authority) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (a *Authority) encode() []byte {
	text, _ := certutil.EncodeCertificates(a.cert) // It writes to memory.
	return text
}
