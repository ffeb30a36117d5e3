package sim_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	corev1 "k8s.io/api/core/v1"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/certlet/certlet/test/sim"
)

// passwords names a Secret whose keys "first" and "second" hold those words.
const passwords = "passwords"

func passwordIn(secret, key string) cmmeta.SecretKeySelector {
	return cmmeta.SecretKeySelector{LocalObjectReference: cmmeta.LocalObjectReference{Name: secret}, Key: key}
}

func bothKeystores(password *string, ref cmmeta.SecretKeySelector) func(*cmapi.Certificate) {
	return func(crt *cmapi.Certificate) {
		crt.Spec.Keystores = &cmapi.CertificateKeystores{
			PKCS12: &cmapi.PKCS12Keystore{Create: true, Password: password, PasswordSecretRef: ref},
			JKS:    &cmapi.JKSKeystore{Create: true, Password: password, PasswordSecretRef: ref},
		}
	}
}

// withKeystores has one leaf, with both keystores under the password "first".
func withKeystores(t *testing.T) *world {
	w := issuedUnderCA(t, directPath)
	w.Create(&corev1.Secret{ObjectMeta: named(passwords), Data: map[string][]byte{"first": []byte("first"), "second": []byte("second")}})
	w.editCertificate(leaf, bothKeystores(nil, passwordIn(passwords, "first")))
	w.Run(time.Minute)
	w.wantKeystores("first", "certificate")
	w.Log = nil
	return w
}

// wantKeystores fails unless all four files open, and hold the leaf's certificate or its root.
func (w *world) wantKeystores(password, alias string) {
	w.t.Helper()
	files, chain := w.secret(leaf).Data, w.chain(leaf)
	_, p12Leaf, _, err := pkcs12.DecodeChain(files[cmapi.PKCS12SecretKey], password)
	w.must(err)
	p12Roots, err := pkcs12.DecodeTrustStore(files[cmapi.PKCS12TruststoreKey], password)
	w.must(err)
	keys, trust := keystore.New(), keystore.New()
	w.must(keys.Load(bytes.NewReader(files[cmapi.JKSSecretKey]), []byte(password)))
	w.must(trust.Load(bytes.NewReader(files[cmapi.JKSTruststoreKey]), []byte(password)))
	jksKey, err := keys.GetPrivateKeyEntry(alias, []byte(password))
	w.must(err)
	if !p12Leaf.Equal(chain.Leaf()) || !w.caCrt(leaf).Equal(p12Roots) || !bytes.Equal(jksKey.CertificateChain[0].Content, chain.Leaf().Raw) || len(trust.Aliases()) != len(p12Roots) {
		w.t.Fatalf("the keystores do not hold what tls.crt and ca.crt do")
	}
}

// wantRest fails if certlet writes anything in the next hour, or in one after a restart.
func (w *world) wantRest() {
	w.OnWrite = func(change sim.Change) { w.t.Fatalf("%s was written at rest", change.Key) }
	w.Run(time.Hour)
	w.Crash()
	w.Run(time.Hour)
	w.OnWrite = nil
}

func TestKeystoresFollowTheirSettingsWithoutAReissue(t *testing.T) {
	for name, test := range map[string]struct {
		change          func(*world)
		password, alias string
	}{
		"the password's value": {func(w *world) {
			w.editSecret(passwords, func(s *corev1.Secret) { s.Data["first"] = []byte("other") })
		}, "other", "certificate"},
		"the value while certlet is down": {func(w *world) {
			w.Crash()
			w.editSecret(passwords, func(s *corev1.Secret) { s.Data["first"] = []byte("other") })
		}, "other", "certificate"},
		"the reference":      {func(w *world) { w.editCertificate(leaf, bothKeystores(nil, passwordIn(passwords, "second"))) }, "second", "certificate"},
		"an inline password": {func(w *world) { w.editCertificate(leaf, bothKeystores(new("inline"), cmmeta.SecretKeySelector{})) }, "inline", "certificate"},
		"the alias": {func(w *world) {
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.Keystores.JKS.Alias = new("shop") })
		}, "first", "shop"},
		"the profile": {func(w *world) {
			w.editCertificate(leaf, func(crt *cmapi.Certificate) { crt.Spec.Keystores.PKCS12.Profile = cmapi.Modern2023PKCS12Profile })
		}, "first", "certificate"},
		"damage": {func(w *world) {
			w.editSecret(leaf, func(s *corev1.Secret) {
				s.Data[cmapi.PKCS12TruststoreKey], s.Data[cmapi.JKSSecretKey] = []byte("junk"), s.Data[cmapi.JKSTruststoreKey]
			})
		}, "first", "certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withKeystores(t)
			before := w.secret(leaf)
			test.change(w)
			w.Run(time.Second)
			w.wantKeystores(test.password, test.alias)
			after := w.secret(leaf)
			if maps.EqualFunc(before.Data, after.Data, bytes.Equal) || !maps.Equal(before.Annotations, after.Annotations) || len(w.issuances()) > 0 {
				t.Errorf("want new keystores and nothing else; the annotations are %q, and the issuances %q", after.Annotations, w.issuances())
			}
			w.wantRest()
		})
	}
}

func TestPasswordChangesAreNoFightButDamageIs(t *testing.T) {
	const rounds = 20
	for _, holder := range []string{passwords, leaf} {
		w := withKeystores(t)
		w.editCertificate(leaf, bothKeystores(nil, passwordIn(holder, "word")))
		for i := range rounds {
			password := fmt.Sprint("word-", i%2)
			w.editSecret(holder, func(s *corev1.Secret) { s.Data["word"] = []byte(password) })
			w.Run(time.Millisecond)
			w.wantKeystores(password, "certificate")
		}
		if warning := w.warning("Contested"); warning != "" {
			t.Errorf("with the password in Secret %s: %s", holder, warning)
		}
		for range rounds {
			w.editSecret(leaf, func(s *corev1.Secret) { s.Data[cmapi.JKSSecretKey] = []byte("junk") })
			w.Run(time.Millisecond)
		}
		if w.warning("Contested") == "" {
			t.Errorf("a writer that keeps damaging a keystore is not reported")
		}
	}
}

func TestUnusablePasswordIsReportedAndLosesNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*world){
		"KeystorePasswordSecretNotFound": func(w *world) { w.Delete(w.secret(passwords)) },
		"KeystoreFailed": func(w *world) {
			w.editSecret(passwords, func(s *corev1.Secret) { s.Data["first"] = []byte("\U0001F511") }) // PKCS#12 has only 16 bits a character
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := withKeystores(t)
			before := w.secret(leaf).Data
			spoil(w)
			w.editCertificate(leaf, func(crt *cmapi.Certificate) {
				crt.Spec.SecretTemplate = &cmapi.CertificateSecretTemplate{Labels: map[string]string{"team": "shop"}}
			})
			w.Run(time.Minute)
			after, ready := w.secret(leaf), w.condition(leaf, cmapi.CertificateConditionReady)
			if !strings.Contains(w.warning(reason), "stays as it is") || ready.Status != cmmeta.ConditionTrue || after.Labels["team"] != "shop" {
				t.Errorf("the Warning is %q, the labels are %q, and it shows %+v", w.warning(reason), after.Labels, ready)
			}
			w.wantRest()

			w.renew(leaf)
			w.Run(time.Minute)
			for _, file := range []string{corev1.TLSCertKey, cmapi.PKCS12SecretKey, cmapi.PKCS12TruststoreKey} {
				if !bytes.Equal(w.secret(leaf).Data[file], before[file]) {
					t.Errorf("%s has changed without a password", file)
				}
			}

			w.Delete(w.secret(passwords))
			w.Create(&corev1.Secret{ObjectMeta: named(passwords), Data: map[string][]byte{"first": []byte("back")}})
			w.Run(time.Minute)
			if w.wantKeystores("back", "certificate"); len(w.issuances()) != 1 {
				t.Errorf("the issuances are %q, want the one renewal", w.issuances())
			}
		})
	}
}

func TestPasswordThatJavaCannotUseIsReported(t *testing.T) {
	w := withKeystores(t)
	w.editCertificate(leaf, bothKeystores(new("p\u00e4ss"), cmmeta.SecretKeySelector{}))
	if w.Run(time.Minute); !strings.Contains(w.warning("ClientsRefuse"), "not ASCII") {
		t.Errorf("the Events are %+v", w.Events)
	}
}

func TestPreviousRootWithNoSubjectIsLeftOutOfTruststores(t *testing.T) {
	w := newWorld(t, directPath)
	w.issueUnder(w.companyCA(nil, nil, ""))
	w.editCertificate(leaf, bothKeystores(new("first"), cmmeta.SecretKeySelector{}))
	renamed := w.swapCA(3650*day, newKey)
	w.Run(time.Hour)
	roots, err := pkcs12.DecodeTrustStore(w.secret(leaf).Data[cmapi.PKCS12TruststoreKey], "first")
	if w.must(err); len(roots) != 1 || !roots[0].Equal(renamed) {
		t.Errorf("the truststore has %d roots", len(roots))
	}
	w.wantReady(cmmeta.ConditionTrue, "Java cannot read its ca.crt")
	w.wantRest()
}
