package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"
)

// Issue returns a server certificate for a year. The hosts are DNS names or IP
// addresses, and the first is the common name.
//
// If former is not nil, the chain holds a's key signed by it. A client that
// trusts either authority then accepts the server, so it does not matter when
// each API server learns of the new one.
func (a *Authority) Issue(hosts []string, former *Authority, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a server key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: hosts[0], Organization: []string{organization}},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := a.sign(template, key.Public())
	if err != nil {
		return nil, fmt.Errorf("sign a server certificate: %w", err)
	}
	cert := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	if former == nil {
		return cert, nil
	}

	bridge := *a.cert
	bridge.SignatureAlgorithm, bridge.SerialNumber = x509.UnknownSignatureAlgorithm, nil
	// With equal subjects, crypto/x509 would not name the signer's key by itself.
	bridge.AuthorityKeyId = former.cert.SubjectKeyId
	signed, err := former.sign(&bridge, a.cert.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("sign the new authority with the former: %w", err)
	}
	cert.Certificate = append(cert.Certificate, signed.Raw)
	return cert, nil
}
