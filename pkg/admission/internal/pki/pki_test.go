package pki

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func renew(t *testing.T, data map[string][]byte, now time.Time) (Pair, string) {
	t.Helper()
	pair, reasons, err := Renew(data, now)
	if err != nil {
		t.Fatal(err)
	}
	return pair, strings.Join(reasons, "; ")
}

func issue(t *testing.T, signer, former *Authority, now time.Time) *tls.Certificate {
	t.Helper()
	cert, err := signer.Issue([]string{"hooks.batch.svc", "127.0.0.1"}, former, now)
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

// verify checks a chain as a client does that trusts bundle.
func verify(cert *tls.Certificate, bundle []byte, host string, now time.Time) error {
	opts := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), DNSName: host, CurrentTime: now}
	opts.Roots.AppendCertsFromPEM(bundle)
	chain, err := x509.ParseCertificates(slices.Concat(cert.Certificate[1:]...))
	if err != nil {
		return err
	}
	for _, link := range chain {
		opts.Intermediates.AddCert(link)
	}
	_, err = cert.Leaf.Verify(opts)
	return err
}

// Keys are slow to make, so the cases share one Secret.
func TestAuthorities(t *testing.T) {
	now := time.Date(2027, time.January, 10, 0, 0, 0, 0, time.UTC)
	secret := map[string][]byte{}
	pair, _ := renew(t, secret, now)

	t.Run("a new Secret has Apache YuniKorn's form", func(t *testing.T) {
		for index, months := range map[string]int{"1": 6, "2": 12} {
			certBlock, _ := pem.Decode(secret["cacert"+index+".pem"])
			cert, err := x509.ParseCertificate(certBlock.Bytes)
			if err != nil || !cert.IsCA || cert.Subject.String() != "O=yunikorn.apache.org" || !cert.NotAfter.Equal(now.AddDate(0, months, 0)) {
				t.Errorf("certificate %s is %+v, %v", index, cert, err)
			}
			keyBlock, _ := pem.Decode(secret["cakey"+index+".pem"])
			key, err := x509.ParsePKCS1PrivateKey(keyBlock.Bytes)
			if err != nil || keyBlock.Type != "RSA PRIVATE KEY" || key.N.BitLen() != 4096 {
				t.Errorf("key %s is not RSA 4096 in PKCS#1: %v", index, err)
			}
		}
		if want := slices.Concat(secret["cacert1.pem"], secret["cacert2.pem"]); !slices.Equal(pair.Bundle(), want) {
			t.Error("the bundle is not the first certificate followed by the second")
		}
	})

	t.Run("a good Secret is kept, with Windows line ends too", func(t *testing.T) {
		saved := map[string][]byte{}
		for key, text := range secret {
			saved[key] = []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
		}
		again, reasons := renew(t, saved, pair.End().Add(-replaceWithin))
		if reasons != "" || !slices.Equal(again.Bundle(), pair.Bundle()) {
			t.Errorf("authorities were replaced: %s", reasons)
		}
	})

	t.Run("a server is valid for its hosts, from the authority that ends last", func(t *testing.T) {
		cert := issue(t, pair.Signer(), nil, now)
		for host, valid := range map[string]bool{"hooks.batch.svc": true, "127.0.0.1": true, "other.batch.svc": false} {
			if err := verify(cert, secret["cacert2.pem"], host, now.Add(-time.Minute)); (err == nil) != valid {
				t.Errorf("for %s the result is %v", host, err)
			}
		}
	})

	t.Run("an authority near its end is replaced, and old and new bundles both hold", func(t *testing.T) {
		later := pair.End().Add(time.Second - replaceWithin)
		next, reasons := renew(t, maps.Clone(secret), later)
		if reasons != "cacert1.pem: ends on 2027-07-10" || !next[1].Equal(pair[1]) || !next.Signer().Equal(next[0]) {
			t.Fatalf("the first alone should be replaced, and sign: %s", reasons)
		}
		cert := issue(t, next.Signer(), pair.Signer(), later)
		for name, bundle := range map[string][]byte{"old": pair.Bundle(), "new": next.Bundle(), "new signer's": next[0].encode()} {
			if err := verify(cert, bundle, "127.0.0.1", later); err != nil {
				t.Errorf("the %s bundle refuses the server: %v", name, err)
			}
		}
	})

	t.Run("an unusable authority is named", func(t *testing.T) {
		for want, given := range map[string][2][]byte{
			"is missing":     {nil, secret["cakey1.pem"]},
			"any PEM data":   {[]byte("text"), secret["cakey1.pem"]},
			"does not match": {secret["cacert1.pem"], secret["cakey2.pem"]},
			"in key input":   {secret["cacert1.pem"], nil},
		} {
			if _, err := parseAuthority(given[0], given[1], now); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v, want one with %q", err, want)
			}
		}
	})
}
