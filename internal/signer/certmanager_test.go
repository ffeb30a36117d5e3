package signer

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/test/harness"
)

func TestUnreadableCACrtMattersOnlyIfTheChainNeedsIt(t *testing.T) {
	root := harness.NewCA(t, "root", time.Hour)
	middle := harness.Sign(t, root, &x509.Certificate{Subject: pkix.Name{CommonName: "middle"}, IsCA: true, BasicConstraintsValid: true})
	for name, test := range map[string]struct {
		ca    *harness.KeyPair
		caCrt []byte
		want  string
	}{
		"the root":        {middle, root.CertPEM, ""},
		"none":            {middle, nil, ""},
		"DER":             {middle, root.Certificate.Raw, "ca.crt: it is DER"},
		"base64 twice":    {middle, base64.StdEncoding.AppendEncode(nil, root.CertPEM), "ca.crt: it is base64-encoded twice"},
		"a root on DER":   {root, root.Certificate.Raw, ""},
		"a damaged extra": {middle, append(root.CertPEM[:100:100], root.CertPEM...), ""},
	} {
		secret := &corev1.Secret{Data: test.ca.Data()}
		secret.Data["ca.crt"] = test.caCrt
		if _, err := readCA(secret); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
